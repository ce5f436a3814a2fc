"""Cutting boxes out of frames, at one fixed size."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from jaxdet.boxes import Detections, group_rows

Pixels = UInt8[np.ndarray, "height width 3"]
Crops = UInt8[np.ndarray, "crops height width 3"]

_MARGIN = 0.125  # Of each side. An outline shows only against some background.
_OUTSIDE = (128, 128, 128)


class Footage(NamedTuple):
    """A video as the maths sees it."""

    read: Callable[[Int[np.ndarray, " frames"], tuple[int, int]], Iterable[Pixels]]
    """Yields the frames at these rising positions, scaled to this width and height. It may be called many times."""
    frame_count: int
    size: tuple[int, int]
    """Width and height."""
    fps: float = 25.0

    @classmethod
    def from_array(cls, frames: UInt8[np.ndarray, "frames height width 3"], fps: float = 25.0) -> "Footage":
        def read(positions: np.ndarray, size: tuple[int, int]) -> Iterator[Pixels]:
            return (np.asarray(Image.fromarray(frames[at]).resize(size, Image.Resampling.BILINEAR)) for at in positions)

        return cls(read, len(frames), (frames.shape[2], frames.shape[1]), fps)


def cut_crops(
    frame: Pixels, xyxy: Float[np.ndarray, "boxes 4"], shape: tuple[int, int], margin: float = _MARGIN
) -> Crops:
    """Each box with a margin around it, resampled to `shape` (height, width)."""
    pyramid = [Image.fromarray(frame)]
    margins = margin * (xyxy[:, 2:] - xyxy[:, :2])
    crops = np.empty((len(xyxy), *shape, 3), np.uint8)
    for crop, box in zip(crops, xyxy + np.hstack([-margins, margins]), strict=True):
        # Sampling a halved frame keeps large boxes from aliasing.
        shrink = np.sqrt(abs((box[2] - box[0]) * (box[3] - box[1])) / (shape[0] * shape[1]))
        level = round(np.log2(np.clip(shrink, 1, 64)))
        while len(pyramid) <= level:
            pyramid.append(pyramid[-1].reduce(2))
        extent = tuple(box / 2**level)
        crop[:] = pyramid[level].transform(
            shape[::-1], Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR, fillcolor=_OUTSIDE
        )
    return crops


def stream_crops(
    footage: Footage, boxes: Detections, shape: tuple[int, int], at_least: int = 512
) -> Iterator[tuple[Int[np.ndarray, " crops"], Crops]]:
    """Rows of `boxes` and their crops, a few hundred at a time, in one pass over the footage."""
    groups = dict(group_rows(boxes.frame))
    rows, crops = [], []
    for group, frame in zip(groups.values(), footage.read(np.array(list(groups), int), footage.size), strict=True):
        rows.append(group)
        crops.append(cut_crops(frame, boxes.xyxy[group], shape))
        if sum(map(len, rows)) >= at_least:
            yield np.concatenate(rows), np.concatenate(crops)
            rows, crops = [], []
    if rows:
        yield np.concatenate(rows), np.concatenate(crops)


def collect_crops(footage: Footage, boxes: Detections, shape: tuple[int, int]) -> Crops:
    crops = np.empty((len(boxes), *shape, 3), np.uint8)
    for rows, part in stream_crops(footage, boxes, shape):
        crops[rows] = part
    return crops

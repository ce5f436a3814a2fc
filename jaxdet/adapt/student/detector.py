"""Running a trained student over frames."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import tee
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float, UInt8

from jaxdet.adapt.camera import shows
from jaxdet.adapt.crops import Pixels
from jaxdet.adapt.student.network import OBJECT_SIZE, STRIDE, Network, cell_boxes
from jaxdet.boxes import Detections, area, group_rows, suppressors
from jaxdet.hardware import fastest_dtype, kept_apart
from jaxdet.models.batching import Batched

_CHEAP_PIXELS, _MOST_PIXELS = 640 * 400, 1152 * 640
_MOST_CELLS = 1024
_LOWEST_SCORE = 0.15
_SAME_OBJECT_IOU = 0.45


@dataclass(frozen=True)
class Pyramid:
    frame_size: tuple[int, int]
    size: tuple[int, int]
    """The width and height that frames are stretched to for the finest level. Each further level is half the last."""
    levels: int

    @classmethod
    def for_boxes(cls, xyxy: Float[np.ndarray, "boxes 4"], frame_size: tuple[int, int]) -> "Pyramid":
        """Cover these boxes' sizes. Long objects are squeezed towards squares, which saves pixels."""
        small, large = np.quantile(np.sqrt(area(xyxy)), [0.05, 0.99])
        squeeze = np.median((xyxy[:, 3] - xyxy[:, 1]) / (xyxy[:, 2] - xyxy[:, 0])).clip(1 / 4, 4) ** 0.25
        cheap, most = np.sqrt(np.divide([_CHEAP_PIXELS, _MOST_PIXELS], np.prod(frame_size)))
        # Where it costs little, the pyramid also reaches objects smaller than any that the detector found.
        zoom = min(np.clip(cheap, OBJECT_SIZE / small, 1.5 * OBJECT_SIZE / small), most)
        width, height = (
            max(2, round(side / STRIDE)) * STRIDE for side in frame_size * np.r_[squeeze, 1 / squeeze] * zoom
        )
        return cls(frame_size, (width, height), 1 + int(np.clip(np.log2(large * zoom / OBJECT_SIZE) + 0.7, 0, 5)))


@dataclass(frozen=True, eq=False)
class Student:
    network: Network
    params: Any
    pyramid: Pyramid
    background: Pixels | None
    """The empty scene at the pyramid's size, if the camera is fixed."""
    class_ids: tuple[int, ...]
    class_names: Mapping[int, str]
    calibration: tuple[float, float] = (1.0, 0.0)
    """Slope and intercept from the log-odds of its raw scores to those of a probability."""


@jax.jit
def _halved(images: UInt8[Array, "images height width 3"]) -> Array:
    count, height, width, _ = images.shape
    rows = images.reshape(count, height // 2, 2, -1).astype(jnp.uint16)
    pairs = (rows[:, :, 0] + rows[:, :, 1] + 1).reshape(count, height // 2, width // 2, 2, 3)
    return ((pairs[..., 0, :] + pairs[..., 1, :]) >> 2).astype(jnp.uint8)


@dataclass(frozen=True)
class _BestCells:
    """A callable that compares by value, so that a second student of the same shape does not compile again."""

    network: Network
    levels: int

    def __call__(self, model: Any, pairs: UInt8[Array, "images 2 height width 3"]) -> tuple[Array, Array, Array]:
        (params, stand_ins), pixels, background = model, pairs[:, 0], pairs[:, 1]
        logits, boxes = [], []
        for level in range(self.levels):
            padding = [(0, 0), *((0, -side % STRIDE) for side in pixels.shape[1:3]), (0, 0)]
            pixels, background = map(partial(jnp.pad, pad_width=padding, constant_values=128), (pixels, background))
            cells: Any = self.network.apply({"params": params}, pixels, background, stand_ins)
            logits.append(cells.logits.reshape(len(pairs), -1, self.network.classes))
            boxes.append(jax.vmap(cell_boxes)(cells.shape).reshape(len(pairs), -1, 4) * 2**level)
            pixels, background = kept_apart(_halved(pixels)), kept_apart(_halved(background))
        every = jnp.concatenate(logits, 1)
        best, cell = jax.lax.top_k(every.max(-1), min(_MOST_CELLS, every.shape[1]))
        xyxy = jnp.take_along_axis(jnp.concatenate(boxes, 1), cell[..., None], 1)
        return xyxy, jax.nn.sigmoid(best), jnp.take_along_axis(every.argmax(-1), cell, 1)


def run_student(student: Student, frames: Iterable[Pixels]) -> Iterator[tuple[Pixels, Detections]]:
    """Each frame, which has the pyramid's size, with one box for each object in its pixels. `frame` is left 0."""

    def with_background(frame: Pixels) -> np.ndarray:
        empty = student.background
        return np.stack([frame, empty if empty is not None and shows(frame, empty) else frame])

    frames, again = tee(frames)
    model = student.params, student.network.in_bytes(student.params) if fastest_dtype() == np.int8 else None
    outputs = Batched(_BestCells(student.network, student.pyramid.levels), model)(map(with_background, frames))
    for frame, (xyxy, score, label) in zip(again, outputs, strict=True):
        worth = score >= _LOWEST_SCORE
        cells = Detections.from_arrays(0, xyxy[worth], score[worth], np.array(student.class_ids)[label[worth]])
        yield frame, Detections.concatenate([_voted(cells[rows]) for _, rows in group_rows(cells.class_id)])


def _voted(cells: Detections) -> Detections:
    """The cells that see one object vote on its box."""
    owner = suppressors(cells.xyxy, cells.score, _SAME_OBJECT_IOU)
    winners = np.unique(owner)
    votes = (owner[None] == winners[:, None]) * cells.score**3
    xyxy = votes @ cells.xyxy / votes.sum(1, keepdims=True)
    return Detections.from_arrays(0, xyxy, cells.score[winners], cells.class_id[winners])

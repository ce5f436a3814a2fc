"""Looking at a frame whole and in tiles, and merging what was found into one box an object."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from jaxdet.boxes import Detections, area, group_rows, suppressors
from jaxdet.models.detector import Candidates

_TILE_OVERLAP = 0.2
_CUT_MARGIN = 0.01
_LARGEST_IN_A_TILE = 0.5
# Boxes of one object differ more between tiles than within a picture.
_SAME_OBJECT_IOU, _SAME_OBJECT_IOU_IN_TILES = 0.7, 0.55

Views = Int[np.ndarray, "views 4"]


def views(height: int, width: int, tiles: int) -> Views:
    """The whole frame and then, unless `tiles` is 1, a grid of that many overlapping tiles a side."""
    side = 1 / (tiles - (tiles - 1) * _TILE_OVERLAP)
    starts = np.linspace(0, 1 - side, tiles if tiles > 1 else 0)
    shares = np.array([(0, 0, 1, 1), *((x, y, x + side, y + side) for y in starts for x in starts)])
    corners = (shares * [width, height, width, height]).round(6)
    return np.hstack([np.floor(corners[:, :2]), np.ceil(corners[:, 2:])]).astype(int)


def merge(
    frame: int, found: Sequence[Candidates], where: Views, class_ids: Sequence[int], threshold: float
) -> Detections:
    """One frame's boxes, best first. A box takes its likeliest class of `class_ids`, and absorbs its duplicates."""
    placed = [_place(candidates, view, where[0]) for candidates, view in zip(found, where, strict=True)]
    xyxy, scores = (np.concatenate(parts) for parts in zip(*placed, strict=True))
    scores = scores[:, class_ids]
    boxes = Detections.from_arrays(frame, xyxy, scores.max(1), np.asarray(class_ids)[scores.argmax(1)])
    boxes = boxes[(boxes.score >= threshold) & (area(boxes.xyxy) > 0)]
    overlap = _SAME_OBJECT_IOU if len(where) == 1 else _SAME_OBJECT_IOU_IN_TILES
    owner = np.arange(len(boxes))
    for _, rows in group_rows(boxes.class_id):
        owner[rows] = rows[suppressors(boxes.xyxy[rows], boxes.score[rows], overlap)]
    kept = np.unique(owner)
    return boxes[kept[np.argsort(-boxes.score[kept], kind="stable")]]


def _place(found: Candidates, view: np.ndarray, whole: np.ndarray) -> tuple[Float[np.ndarray, "boxes 4"], np.ndarray]:
    """Boxes in the frame's pixels, less those that a tile cuts or barely holds: another view sees them better."""
    xyxy = found.xyxy.clip(0, 1)
    inner_edges = view != whole
    cut = ((np.abs(xyxy - [0, 0, 1, 1]) < _CUT_MARGIN) & inner_edges).any(1)
    cut |= inner_edges.any() & (xyxy[:, 2:] - xyxy[:, :2] > _LARGEST_IN_A_TILE).any(1)
    return (xyxy * np.tile(view[2:] - view[:2], 2) + np.tile(view[:2], 2))[~cut], found.scores[~cut]

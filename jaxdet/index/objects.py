"""What is kept of one picture's detections: counts, a box for each class, and a few regions worth embedding."""

import numpy as np
from jaxtyping import Float, Int, UInt8

from jaxdet.boxes import area, suppressors
from jaxdet.index import features

_SURE = 0.9  # DETR's training raises its odds tenfold, so this is an even chance.
_LIKELY = 0.6
_SAME_OBJECT, _SAME_REGION = 0.7, 0.3
_LARGEST_REGION = 0.4  # The whole image's embedding already speaks for anything larger.
_REPEAT_WORTH = 0.3  # So that a crowd does not take every region from the one dog in it.

Boxes = Float[np.ndarray, "boxes 4"]
Scores = Float[np.ndarray, "boxes classes"]


def summarise(xyxy: Boxes, scores: Scores, regions: Int[np.ndarray, " regions"]) -> dict[str, np.ndarray]:
    kind, score = scores.argmax(1), scores.max(1)
    sure = np.flatnonzero(score > _SURE)
    # Boxes of different classes are moved apart, so that a rider does not suppress the horse.
    distinct = sure[_survivors(xyxy[sure] + 2 * kind[sure, None], score[sure], _SAME_OBJECT)]
    clearest = (scores + (scores > _SURE) * area(xyxy)[:, None]).argmax(0)
    return {
        features.CLASSES: features.encode_evidence(scores.max(0)),
        features.COUNTS: np.bincount(kind[distinct], minlength=scores.shape[1]).clip(max=255).astype(np.uint8),
        features.CLASS_BOXES: _encode_boxes(xyxy[clearest]),
        # A doubtful region may help a score, but drawn on the page it would puzzle.
        features.REGION_BOXES: _encode_boxes(xyxy[regions] * (score[regions, None] > _LIKELY)),
    }


def choose_regions(xyxy: Boxes, scores: Scores) -> Int[np.ndarray, " regions"]:
    worth = scores.max(1) * (area(xyxy) < _LARGEST_REGION)
    kept = _survivors(xyxy, worth, _SAME_REGION)
    kept = kept[np.argsort(-worth[kept], kind="stable")]
    kind = scores[kept].argmax(1)
    repeats = np.tril(kind[:, None] == kind[None], -1).sum(1)
    best = kept[np.argsort(-worth[kept] * _REPEAT_WORTH**repeats, kind="stable")]
    return np.resize(best, features.REGIONS_A_SHOT)


def coverage(xyxy: Boxes, rows: int, columns: int) -> Float[np.ndarray, "boxes rows columns"]:
    """The share of each cell of a grid that each box covers."""

    def along(low: np.ndarray, high: np.ndarray, cells: int) -> np.ndarray:
        edges = np.arange(cells)
        return (np.minimum(cells * high[:, None], edges + 1) - np.maximum(cells * low[:, None], edges)).clip(0)

    down, across = along(xyxy[:, 1], xyxy[:, 3], rows), along(xyxy[:, 0], xyxy[:, 2], columns)
    return (down[:, :, None] * across[:, None]).astype(np.float32)


def _encode_boxes(xyxy: Boxes) -> UInt8[np.ndarray, "boxes 4"]:
    return np.rint(255 * xyxy).astype(np.uint8)


def _survivors(xyxy: Boxes, score: np.ndarray, overlap: float) -> np.ndarray:
    return np.flatnonzero(suppressors(xyxy, score, overlap) == np.arange(len(xyxy)))

"""Which boxes to trust, judged by rank alone so that the scores' scale never matters."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.stats import rankdata

from jaxdet.boxes import ABSENT, Detections, area, group_rows, intersection, iou

_COVERED = 0.5
NOT_THE_OBJECT_IOU = 0.35


def distinct(boxes: Detections) -> Bool[np.ndarray, " boxes"]:
    """Boxes that neither lie mostly in a better box of their class nor hold most of one."""
    alone = np.zeros(len(boxes), bool)
    for _, rows in group_rows(frame_and_class(boxes)):
        rows = rows[np.argsort(-boxes.score[rows], kind="stable")]
        xyxy = boxes.xyxy[rows]
        covered = intersection(xyxy, xyxy) > _COVERED * np.minimum.outer(area(xyxy), area(xyxy))
        alone[rows] = ~np.tril(covered, -1).any(1)
    return alone


def confident(boxes: Detections, share: float = 0.5) -> Bool[np.ndarray, " boxes"]:
    """The best distinct boxes, up to `share` of their total size.

    Between a tenth and nearly all of a detector's boxes are right, so no share of their number suits every detector.
    The surplus of a low threshold is repeats and specks, which this measure hardly counts.
    """
    alone = distinct(boxes) & (area(boxes.xyxy) > 0)
    if not alone.any():
        return alone
    order = np.argsort(-boxes.score, kind="stable")
    size = np.cumsum((np.sqrt(area(boxes.xyxy)) * alone)[order])
    return alone & (boxes.score >= boxes.score[order[np.searchsorted(size, share * size[-1])]])


def standing(boxes: Detections, sure: Bool[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
    """The detector's opinion on a scale that all detectors share: minus a box's rank over the confident count."""
    return -rankdata(-boxes.score) / max(1, sure.sum())


def frame_and_class(boxes: Detections) -> Int[np.ndarray, " boxes"]:
    """A key for the boxes that compete with each other."""
    return boxes.frame << 32 | (boxes.class_id - ABSENT)


def best_overlap(boxes: Detections, others: Detections, same_class: bool = False) -> Float[np.ndarray, " boxes"]:
    """Each box's largest IoU with any of `others` in its frame."""
    ours, theirs = (frame_and_class(side) if same_class else side.frame for side in (boxes, others))
    overlap, known = np.zeros(len(boxes)), dict(group_rows(theirs))
    for key, rows in group_rows(ours):
        if key in known:
            overlap[rows] = iou(boxes.xyxy[rows], others.xyxy[known[key]]).max(1)
    return overlap


def background_windows(
    objects: Detections, avoid: Detections, count: int, size: tuple[int, int], rng: np.random.Generator
) -> Detections:
    """Up to `count` windows shaped like `objects` that match none of `avoid`: most near an object, some anywhere."""
    models = objects[rng.integers(len(objects), size=4 * count)]
    sides = models.xyxy[:, 2:] - models.xyxy[:, :2]
    near = models.xyxy[:, :2] + sides * (0.5 + rng.normal(0, (0.5, 0.25), sides.shape))
    anywhere = rng.uniform(0, 1, sides.shape) * size
    centres = np.where(rng.random((len(sides), 1)) < 0.75, near, anywhere)
    sides *= np.exp(rng.normal(0, 0.4, (len(sides), 1)) + rng.normal(0, 0.2, sides.shape))
    windows = Detections.from_arrays(models.frame, np.hstack([centres - sides / 2, centres + sides / 2]))
    return windows[best_overlap(windows, avoid) < NOT_THE_OBJECT_IOU][:count]

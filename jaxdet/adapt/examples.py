"""The split of a detector's boxes into confident and hard examples."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdet.adapt.confidence import NOT_THE_OBJECT_IOU, background_windows, best_overlap, confident, standing
from jaxdet.boxes import Detections, area

FOLDS = 3
FEWEST_CONFIDENT = 10
HOPELESS_STANDING = -4.0
"""Boxes that rank lower are left unscored, below the rest."""
_PLAUSIBLE_STANDING = -2.5
_LOWEST_SHARE = 0.1
# Shares of the cap on examples.
_POSITIVE, _HARD, _LOW_SCORING, _BACKGROUND = 0.3, 0.3, 0.1, 0.3


class NothingToLearn(Exception):
    """The boxes cannot teach anything. The message says why."""


class Examples(NamedTuple):
    boxes: Detections
    label: Int[np.ndarray, " examples"]
    """1 for a confident positive, −1 for a confident negative, 0 for a hard example."""
    standing: Float[np.ndarray, " examples"]
    fold: Int[np.ndarray, " examples"]


def fold_of(frame: Int[np.ndarray, " boxes"], frame_count: int) -> Int[np.ndarray, " boxes"]:
    """Folds are stretches of the video, since neighbouring frames are near copies."""
    return frame * 2 * FOLDS // frame_count % FOLDS


def seeds(boxes: Detections) -> Bool[np.ndarray, " boxes"]:
    """The confident positives, provided that the scores single out enough of them."""
    if len(boxes) and np.ptp(boxes.score) == 0:
        raise NothingToLearn("all boxes have the same score, so none stands out as confident")
    sure = confident(boxes)
    if sure.sum() < FEWEST_CONFIDENT:
        raise NothingToLearn(f"too few confident boxes to learn from: {sure.sum()} of the {FEWEST_CONFIDENT} needed")
    return sure


def choose_examples(
    boxes: Detections, size: tuple[int, int], frame_count: int, rng: np.random.Generator, most: int = 1792
) -> Examples:
    """At most `most` examples. Negatives are both low-scoring boxes (section 3) and background windows (4.1)."""
    sure = seeds(boxes)
    ranks = standing(boxes, sure)
    usable = area(boxes.xyxy) > 0
    hopeful = ranks >= HOPELESS_STANDING
    low = ~hopeful | (boxes.score < np.quantile(boxes.score, _LOWEST_SHARE))
    low &= best_overlap(boxes, boxes[sure]) < NOT_THE_OBJECT_IOU
    groups = [(sure, _POSITIVE, 1), (hopeful & ~sure & ~low, _HARD, 0), (low, _LOW_SCORING, -1)]
    picks = [rng.permutation(np.flatnonzero(mask & usable))[: int(share * most)] for mask, share, _ in groups]
    rows = np.concatenate(picks)
    windows = background_windows(boxes[sure], boxes[ranks >= _PLAUSIBLE_STANDING], int(_BACKGROUND * most), size, rng)
    labels = np.repeat([*(label for *_, label in groups), -1], [*map(len, picks), len(windows)])
    if not (labels < 0).any():
        raise NothingToLearn("the boxes leave no background to learn from")
    chosen = Detections.concatenate([boxes[rows], windows])
    return Examples(
        chosen,
        labels,
        np.pad(ranks[rows], (0, len(windows)), constant_values=HOPELESS_STANDING),
        fold_of(chosen.frame, frame_count),
    )

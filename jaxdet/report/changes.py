"""What adaptation changed. The two sets of scores may be on different scales, so they are compared by rank."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdet.boxes import ABSENT, Detections, iou, paired_iou

NOTABLE_SHIFT = 0.05
"""The share of all boxes that one must pass to count as raised or lowered."""
_SAME_OBJECT_IOU = 0.2
_MOST_CANDIDATES = 5000


@dataclass(frozen=True)
class Changes:
    source: Int[np.ndarray, " after"]
    """Each output box's position in the input, or -1."""
    rank_before: Float[np.ndarray, " after"]
    """The share of the boxes in both records that a box outranks. 0 for new boxes."""
    rank_after: Float[np.ndarray, " after"]
    overlap: Float[np.ndarray, " after"]
    """IoU with the input box: 1 if it did not move."""
    shown_before: Bool[np.ndarray, " before"]
    shown_after: Bool[np.ndarray, " after"]

    @property
    def new(self) -> Bool[np.ndarray, " after"]:
        return self.source == ABSENT

    @property
    def shift(self) -> Float[np.ndarray, " after"]:
        return self.rank_after - self.rank_before

    @property
    def was_shown(self) -> Bool[np.ndarray, " after"]:
        return np.append(self.shown_before, False)[self.source]

    @property
    def gone(self) -> Bool[np.ndarray, " before"]:
        """Input boxes that were confident and no longer are."""
        return self.shown_before & ~np.isin(np.arange(len(self.shown_before)), self.source[self.shown_after])


def _ranks(score: Float[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
    ordered = np.sort(score)
    return (np.searchsorted(ordered, score) + np.searchsorted(ordered, score, "right")) / (2 * max(len(score), 1))


def _confident_count(score: Float[np.ndarray, " boxes"]) -> int:
    """Probabilities from 0.5 and margins from 0. Other scales say nothing, so all count."""
    is_probability = score.min(initial=0) >= 0 and score.max(initial=0) <= 1
    return int((score >= (0.5 if is_probability else 0)).sum()) or len(score)


def _cut(score: Float[np.ndarray, " boxes"], count: int) -> float:
    return float(np.sort(score)[-count]) if count else -np.inf


def compare(before: Detections, after: Detections) -> Changes:
    """Both sides show equally many of the input's boxes, so that neither looks better by a kinder threshold."""
    rows = before.source_row if (before.source_row != ABSENT).any() else np.arange(len(before))
    position = np.full(max(rows.max(initial=0), after.source_row.max(initial=0)) + 2, ABSENT)
    position[rows[rows != ABSENT]] = np.flatnonzero(rows != ABSENT)
    source = position[after.source_row]
    kept = source != ABSENT
    old, new = before[source[kept]], after[kept]
    rank_before, rank_after, overlap = np.zeros(len(after)), np.zeros(len(after)), np.ones(len(after))
    rank_before[kept], rank_after[kept] = _ranks(old.score), _ranks(new.score)
    overlap[kept] = np.where((old.xyxy == new.xyxy).all(1), 1, paired_iou(old.xyxy, new.xyxy))
    count = min(_confident_count(before.score), _confident_count(new.score))
    shown_before, shown_after = before.score >= _cut(before.score, count), after.score >= _cut(new.score, count)
    return Changes(source, rank_before, rank_after, overlap, shown_before, shown_after)


def most_changed_frames(before: Detections, after: Detections, changes: Changes, count: int) -> list[int]:
    """Frames where the confident boxes differ most, spread over the video."""
    appeared = changes.shown_after & ~changes.was_shown
    weight = appeared + changes.shown_after * (1 - changes.overlap + 0.1 * np.abs(changes.shift) + 1e-6)
    frames, position = np.unique(np.r_[after.frame, before.frame], return_inverse=True)
    difference = np.bincount(position, np.r_[weight, changes.gone]).astype(float)
    chosen: list[int] = []
    while len(chosen) < count and difference.max(initial=0) > 0:
        chosen.append(int(frames[difference.argmax()]))
        difference[np.abs(frames - chosen[-1]) <= np.ptp(frames) / (2 * count)] = 0
    return sorted(chosen)


def varied(boxes: Detections, merit: Float[np.ndarray, " boxes"], count: int, frames_apart: float) -> list[int]:
    """The boxes of most merit, if above 0, without a second look at one object in nearly the same frame."""
    left = np.argsort(-merit, kind="stable")[: min(int((merit > 0).sum()), _MOST_CANDIDATES)]
    chosen: list[int] = []
    while len(left) and len(chosen) < count:
        best, left = left[0], left[1:]
        chosen.append(int(best))
        same_track = (boxes.track_id[left] == boxes.track_id[best]) & (boxes.track_id[best] != ABSENT)
        same_place = iou(boxes.xyxy[left], boxes.xyxy[[best]])[:, 0] > _SAME_OBJECT_IOU
        left = left[~((same_track | same_place) & (np.abs(boxes.frame[left] - boxes.frame[best]) < frames_apart))]
    return chosen

"""Matching boxes to true objects, for all frames at once.

A group is one class in one frame. Boxes come group by group, best first, so that memory is read in order.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdet.boxes import area

HIT, FALSE_ALARM, IGNORED = 1, 0, -1
LOWEST_IOU = 0.5
_PAIRS_AT_ONCE = 1 << 16


class Pairs(NamedTuple):
    """Each box and object of one group that overlap enough to match under some protocol, in the boxes' order."""

    box: Int[np.ndarray, " pairs"]
    target: Int[np.ndarray, " pairs"]
    shared: Float[np.ndarray, " pairs"]
    union: Float[np.ndarray, " pairs"]

    def where(self, rows: np.ndarray) -> "Pairs":
        return Pairs(*(column[rows] for column in self))


def position_in_group(groups: Int[np.ndarray, " rows"]) -> Int[np.ndarray, " rows"]:
    """For each row, how many earlier rows are in its group."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)


def _by_preference(box: np.ndarray, overlap: np.ndarray, tie_breaker: np.ndarray) -> Int[np.ndarray, " pairs"]:
    """An order of pairs in which each box's best comes first. Most boxes have one pair, which needs no sorting."""
    order, several = np.arange(len(box)), np.flatnonzero(np.bincount(box)[box] > 1)
    order[several] = several[np.lexsort((tie_breaker[several], -overlap[several], box[several]))]
    return order


def overlapping_pairs(
    xyxy: Float[np.ndarray, "boxes 4"],
    groups: Int[np.ndarray, " boxes"],
    true_xyxy: Float[np.ndarray, "objects 4"],
    true_groups: Int[np.ndarray, " objects"],
) -> Pairs:
    order = np.argsort(true_groups, kind="stable")
    first, stop = (np.searchsorted(true_groups[order], groups, side) for side in ("left", "right"))
    counts = stop - first
    (left, top, right, bottom), true = xyxy.T.copy(), true_xyxy[order].T.copy()
    areas, true_areas = area(xyxy), area(true_xyxy)[order]
    cuts = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
    parts = []
    for rows in np.split(np.arange(len(xyxy)), cuts):
        count = counts[rows]
        box = rows.repeat(count)
        target = np.arange(len(box)) + (first[rows] - count.cumsum() + count).repeat(count)
        width = np.minimum(right[box], true[2][target]) - np.maximum(left[box], true[0][target])
        box, target, width = (column[width > 0] for column in (box, target, width))
        shared = width * (np.minimum(bottom[box], true[3][target]) - np.maximum(top[box], true[1][target]))
        # Overlap over the box's own area, which COCO uses for crowds, is never below IoU.
        enough = (shared > 0) & (shared >= LOWEST_IOU * areas[box])
        parts.append(Pairs(box, order[target], shared, areas[box] + true_areas[target] - shared).where(enough))
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def greedy_hits(
    pairs: Pairs,
    overlap: Float[np.ndarray, " pairs"],
    groups: Int[np.ndarray, " boxes"],
    thresholds: Float[np.ndarray, " thresholds"],
    last_wins_ties: bool = False,
) -> Bool[np.ndarray, "boxes thresholds"]:
    """Each box in turn takes the free object that it overlaps most.

    Groups do not compete, so the n-th boxes of all groups take their turn together.
    """
    hits = np.zeros((len(groups), len(thresholds)), bool)
    pairs, overlap = pairs.where(overlap >= thresholds.min()), overlap[overlap >= thresholds.min()]
    if not len(overlap):
        return hits
    opens = np.diff(pairs.box, prepend=-1) != 0
    turn = position_in_group(groups[pairs.box[opens]])[opens.cumsum() - 1]
    order = _by_preference(pairs.box, overlap, -pairs.target if last_wins_ties else pairs.target)
    order = order[np.argsort(turn.astype(np.min_scalar_type(turn.max())), kind="stable")]
    free = np.ones((pairs.target.max() + 1, len(thresholds)), bool)
    for rows in np.split(order, np.flatnonzero(np.diff(turn[order])) + 1):
        choice, level = np.nonzero((free[pairs.target[rows]] & (overlap[rows, None] >= thresholds)).T)[::-1]
        box, target = pairs.box[rows[choice]], pairs.target[rows[choice]]
        best = (np.diff(box, prepend=-1) != 0) | (np.diff(level, prepend=-1) != 0)
        hits[box[best], level[best]] = True
        free[target[best], level[best]] = False
    return hits


def best_overlap(box: Int[np.ndarray, " pairs"], overlap: Float[np.ndarray, " pairs"], boxes: int) -> np.ndarray:
    best = np.zeros(boxes)
    np.maximum.at(best, box, overlap)
    return best


def voc_outcomes(pairs: Pairs, ignored: Bool[np.ndarray, " objects"], boxes: int) -> Int[np.ndarray, " boxes"]:
    """A box claims the object that it overlaps most, even if that is taken, and is then a false alarm."""
    pairs = pairs.where(pairs.shared / pairs.union > LOWEST_IOU)
    pairs = pairs.where(_by_preference(pairs.box, pairs.shared / pairs.union, pairs.target))
    claims = pairs.where(np.diff(pairs.box, prepend=-1) != 0)
    outcome = np.full(boxes, FALSE_ALARM)
    outcome[claims.box[np.unique(claims.target, return_index=True)[1]]] = HIT
    outcome[claims.box[ignored[claims.target]]] = IGNORED
    return outcome

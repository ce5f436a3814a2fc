"""Average precision of boxes, under three protocols. Figures are in percent and averaged over the truth's classes.

Truth is a `Detections` record whose optional `extra["ignore"]` marks objects that count neither way.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdet.boxes import IGNORE, Detections, area
from jaxdet.errors import JaxdetError
from jaxdet.metrics.classes import common_classes
from jaxdet.metrics.matching import (
    FALSE_ALARM,
    HIT,
    IGNORED,
    LOWEST_IOU,
    best_overlap,
    greedy_hits,
    overlapping_pairs,
    position_in_group,
    voc_outcomes,
)

PROTOCOL = "all-point AP at IoU 0.5, best free object first, hits on ignored objects left out"
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)
COCO_RECALLS = np.linspace(0, 1, 101)
COCO_BOXES_A_FRAME = 100


@dataclass(frozen=True)
class DetectionScores:
    ap50: float
    voc_ap: float
    """VOC's matching, and the exact area under the curve."""
    voc07_ap: float
    """VOC's matching, and the mean at 11 recalls."""
    coco_ap: float
    coco_ap50: float
    best_f1: float
    f1_at_half: float
    ceiling: float
    """The recall of all boxes, which no rescoring can pass."""
    boxes: int
    objects: int


class _Contest:
    """Boxes, best score first, with the objects of their frame and class that they could match."""

    def __init__(self, detections: Detections, truth: Detections) -> None:
        self.ignored = np.asarray(truth.extra.get(IGNORE, np.zeros(len(truth))), bool)
        if self.ignored.all():
            raise JaxdetError("the truth has no objects to find, so AP is undefined")
        self.order = np.argsort(-detections.score, kind="stable")
        classes, true_classes = common_classes(detections, truth)
        class_count = max(classes.max(initial=0), true_classes.max()) + 1
        self.totals = np.bincount(true_classes[~self.ignored], minlength=class_count)
        self.score, self.frame, self.classes = (x[self.order] for x in (detections.score, detections.frame, classes))
        # Matching goes group by group. `place` leads from there back to the order of scores.
        groups = self.frame * class_count + self.classes
        grouped = np.argsort(groups, kind="stable")
        self.place = np.empty_like(grouped)
        self.place[grouped] = np.arange(len(grouped))
        self.groups, self.xyxy = groups[grouped], detections.xyxy[self.order[grouped]]
        self.pairs = overlapping_pairs(self.xyxy, self.groups, truth.xyxy, truth.frame * class_count + true_classes)

    def outcomes(self) -> Int[np.ndarray, " boxes"]:
        overlap, skip = self.pairs.shared / (self.pairs.union + 1e-9), self.ignored[self.pairs.target]
        hits = greedy_hits(self.pairs.where(~skip), overlap[~skip], self.groups, np.array([LOWEST_IOU]))[:, 0]
        excused = best_overlap(self.pairs.box[skip], overlap[skip], len(hits)) >= LOWEST_IOU
        return np.select([hits, excused], [HIT, IGNORED], FALSE_ALARM)[self.place]

    def mean_ap(self, outcome: np.ndarray, classes: np.ndarray, summary: Callable[[np.ndarray, int], float]) -> float:
        hits, classes = outcome[outcome != IGNORED] == HIT, classes[outcome != IGNORED]
        return 100 * float(
            np.mean([summary(hits[classes == key], self.totals[key]) for key in self.totals.nonzero()[0]])
        )

    def coco_aps(self) -> list[float]:
        """One a threshold. Ignored objects are crowds, which is COCO's only way to ignore one."""
        capped = position_in_group(self.groups) >= COCO_BOXES_A_FRAME
        pairs = self.pairs.where(~capped[self.pairs.box])
        plain, crowd = pairs.where(~self.ignored[pairs.target]), pairs.where(self.ignored[pairs.target])
        hits = greedy_hits(plain, plain.shared / plain.union, self.groups, COCO_THRESHOLDS, last_wins_ties=True)
        covered = best_overlap(crowd.box, crowd.shared / area(self.xyxy[crowd.box]), len(hits))
        covered[capped] = 1
        order = np.lexsort((self.frame, -self.score))
        hits, covered, classes = hits[self.place[order]].T, covered[self.place[order]], self.classes[order]
        return [
            self.mean_ap(np.select([hit, covered >= level], [HIT, IGNORED], FALSE_ALARM), classes, _coco_mean)
            for hit, level in zip(hits, COCO_THRESHOLDS, strict=True)
        ]


def _envelope(hits: Bool[np.ndarray, " boxes"]) -> Float[np.ndarray, " hits"]:
    """At each hit, the best precision at that recall or a higher one."""
    ranks = np.flatnonzero(hits) + 1
    return np.maximum.accumulate((np.arange(1, len(ranks) + 1) / ranks)[::-1])[::-1]


def _exact_area(hits: Bool[np.ndarray, " boxes"], total: int) -> float:
    return _envelope(hits).sum() / total


def _mean_at(recalls: np.ndarray) -> Callable[[np.ndarray, int], float]:
    def mean(hits: Bool[np.ndarray, " boxes"], total: int) -> float:
        precision = _envelope(hits)
        return np.append(precision, 0)[np.searchsorted(np.arange(1, len(precision) + 1) / total, recalls)].mean()

    return mean


_coco_mean, _voc07_mean = _mean_at(COCO_RECALLS), _mean_at(np.arange(11) / 10)


def ap50(detections: Detections, truth: Detections) -> float:
    """The headline figure alone: see `PROTOCOL`."""
    contest = _Contest(detections, truth)
    return contest.mean_ap(contest.outcomes(), contest.classes, _exact_area)


def match_detections(detections: Detections, truth: Detections) -> Int[np.ndarray, " boxes"]:
    """For each box under the protocol of `ap50`: 1 for a hit, 0 for a false alarm, -1 for an ignored object."""
    contest = _Contest(detections, truth)
    return contest.outcomes()[np.argsort(contest.order)]


def precision_recall(detections: Detections, truth: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall from 0 to 1 after each box, best score first, with all classes in one ranking."""
    contest = _Contest(detections, truth)
    outcome = contest.outcomes()
    found = outcome[outcome != IGNORED].cumsum()
    return found / np.arange(1, len(found) + 1), found / contest.totals.sum()


def evaluate_detections(detections: Detections, truth: Detections) -> DetectionScores:
    """Every figure. F1 and the ceiling put all classes in one ranking."""
    contest = _Contest(detections, truth)
    outcome, objects = contest.outcomes(), int(contest.totals.sum())
    voc, coco = voc_outcomes(contest.pairs, contest.ignored, len(detections))[contest.place], contest.coco_aps()
    found = np.append(0, outcome[outcome != IGNORED].cumsum())
    f1 = 200 * found / (np.arange(len(found)) + objects)
    return DetectionScores(
        ap50=contest.mean_ap(outcome, contest.classes, _exact_area),
        voc_ap=contest.mean_ap(voc, contest.classes, _exact_area),
        voc07_ap=contest.mean_ap(voc, contest.classes, _voc07_mean),
        coco_ap=float(np.mean(coco)),
        coco_ap50=coco[0],
        best_f1=float(f1.max()),
        f1_at_half=float(f1[(contest.score[outcome != IGNORED] >= 0.5).sum()]),
        ceiling=float(100 * found[-1] / objects),
        boxes=len(detections),
        objects=objects,
    )

"""Judging a student without labels, and putting its scores on a scale."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Int
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from jaxdet.adapt.confidence import best_overlap
from jaxdet.boxes import Detections
from jaxdet.metrics.detection import ap50

_USELESS_AGREEMENT, _FULL_AGREEMENT = 40.0, 70.0


def held_out(frames: Int[np.ndarray, " frames"]) -> Int[np.ndarray, " held"]:
    """Three stretches, a tenth of the frames in all. Single frames would be near copies of their neighbours."""
    middles = (len(frames) * np.array([0.2, 0.5, 0.8])).astype(int)
    return frames[np.isin(np.arange(len(frames)), middles[:, None] + np.arange(max(1, len(frames) // 30)))]


def agreement(proposals: Detections, lessons: Detections, sure: Bool[np.ndarray, " boxes"]) -> float:
    """AP50 of the proposals against the sure lessons. The others count neither way."""
    return ap50(proposals, replace(lessons, extra={"ignore": ~sure})) if sure.any() else 0.0


def trust_from(agreed: float) -> float:
    return float(np.interp(agreed, [_USELESS_AGREEMENT, _FULL_AGREEMENT], [0, 1]))


def calibration(proposals: Detections, answer: Detections) -> tuple[float, float]:
    """Platt's slope and intercept from the student's log-odds to those of a box being in the final answer."""
    right = best_overlap(proposals, answer[answer.score >= 0.5], same_class=True) >= 0.5
    if right.all() or not right.any():
        return 1.0, 0.0
    fitted = LogisticRegression().fit(logit(proposals.score.clip(1e-4, 1 - 1e-4))[:, None], right)
    return max(float(fitted.coef_[0, 0]), 0.1), float(fitted.intercept_[0])

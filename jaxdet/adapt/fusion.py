"""From evidence to probabilities.

The weights are a logistic regression, fitted by `experiments/fit_fusion.py`, which also checks them on videos that
they were not fitted to. No label plays a part when a video is adapted.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit

from jaxdet.boxes import Detections

_STILL_FLOOR = 0.6
_RECOGNISED = 0.4  # The student's belief in an object that it knows well.


class Weights(NamedTuple):
    alone: Mapping[str, float]
    with_student: Mapping[str, float]


WEIGHTS = Weights(
    alone={
        "bias": -4.56,
        "detector_here": 0.5,
        "detector_near": 4.31,
        "detector_overall": 4.06,
        "sighted": 0.32,
        "gap": 1.13,
        "beyond": -2.07,
        "outside": -4.79,
        "repeated": -2.61,
        "covered": -0.1,
        "hidden": 0.45,
    },
    with_student={
        "bias": -7.46,
        "detector_here": 1.17,
        "detector_near": 1.82,
        "detector_overall": 2.8,
        "student_here": 1.31,
        "student_near": 3.39,
        "student_overall": 3.54,
        "sighted": 0.63,
        "gap": 1.96,
        "beyond": -2.81,
        "outside": -4.11,
        "repeated": -0.28,
        "covered": 1.32,
        "hidden": 2.08,
    },
)


def probability(weighed: Detections, trust: float = 0.0, weights: Weights = WEIGHTS) -> Float[np.ndarray, " boxes"]:
    """The chance that each box of `evidence.weigh` is right. `trust`, from 0 to 1, is the student's say.

    That a box never moves proves nothing: a lamp post is as steady as a parked car. So such a box never rises above
    the detector's own belief, and never falls far below it.
    """

    def log_odds(terms: Mapping[str, float]) -> np.ndarray:
        return sum(
            (weight * weighed.extra[name] for name, weight in terms.items() if name != "bias"), np.array(terms["bias"])
        )

    chance = expit((1 - trust) * log_odds(weights.alone) + trust * log_odds(weights.with_student))
    belief = weighed.extra["detector_overall"]
    support = (1 - trust) * chance + trust * (weighed.extra["student_overall"] / _RECOGNISED).clip(max=1)
    return np.where(weighed.extra["still"], belief * (_STILL_FLOOR + (1 - _STILL_FLOOR) * support), chance)

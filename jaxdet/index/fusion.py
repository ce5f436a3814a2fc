"""Late fusion: the paper's fixed weights, and weights fitted for each concept to held-out scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

Weights = Float[np.ndarray, " experts"]

# The inverse variances of the shared weights about the prior, and of a concept's about the shared ones.
_SHARED_STIFFNESS = 2.0
_OWN_STIFFNESS = 2.0


class Trial(NamedTuple):
    """One concept's labelled shots, as scored by experts that never saw their videos."""

    scores: Float[np.ndarray, "shots experts"]
    """Standardised, so that weights mean the same for every concept."""
    positive: Bool[np.ndarray, " shots"]
    weight: Float[np.ndarray, " shots"]
    """The shots of a video share a weight of 1, since they are not independent."""


def paper_weights(parts: int, alpha: float = 0.5, beta: float = 0.25) -> Weights:
    """For the image, all boxes, and each part (Ueki and Kobayashi 2017, eq. 1 and 2).

    `s = α s_image + (1 − α) s_boxes`, where `s_boxes = β s_all + (1 − β) / d · Σ s_part`.
    """
    return np.array([alpha, (1 - alpha) * beta, *[(1 - alpha) * (1 - beta) / parts] * parts])


def fit_weights(trials: Sequence[Trial], prior: Weights) -> Float[np.ndarray, "concepts experts"]:
    """Logistic regression with weights that cannot be negative, first shared and then for each concept.

    Each level is drawn towards the one above, so a concept moves away only as far as it has videos to justify.
    """
    shared = _regress(trials, prior, _SHARED_STIFFNESS)
    return np.array([_regress([trial], shared, _OWN_STIFFNESS) for trial in trials])


def _regress(trials: Sequence[Trial], centre: Weights, stiffness: float) -> Weights:
    # Not at the top: `search` and `rank` would wait a tenth of their time for it.
    from scipy.optimize import minimize
    from scipy.special import expit

    scores, positive, weight = map(np.concatenate, zip(*trials, strict=True))
    concept = np.repeat(np.arange(len(trials)), [len(trial.scores) for trial in trials])

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, biases = np.split(point, [len(centre)])
        logits, away = scores @ weights + biases[concept], weights - centre
        errors = weight * (expit(logits) - positive)
        value = weight @ (np.logaddexp(0, logits) - positive * logits) + stiffness * away @ away / 2
        return value, np.concatenate([errors @ scores + stiffness * away, np.bincount(concept, errors, len(trials))])

    bounds = [(0, None)] * len(centre) + [(None, None)] * len(trials)
    start = np.concatenate([centre, np.zeros(len(trials))])
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x[: len(centre)]

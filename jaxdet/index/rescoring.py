"""Letting the shots of a video speak for one another. A score only ever rises, and a video's best stays its best."""

import numpy as np
from jaxtyping import Bool, Float, Int

REACH = 6  # Shots on either side.
_UNLIKE, _ALIKE = 0.6, 0.9  # Cosines of image embeddings: of unrelated pictures, and of one scene.
_TRUST = 0.8

Videos = Int[np.ndarray, " shots"]
"""Each shot's video. A video's shots are next to each other, in order of time."""


def recurrence(positive: Bool[np.ndarray, " shots"], video: Videos, gamma: float = 0.8) -> float:
    """`p = γ · positive shots / shots` (Ueki and Kobayashi 2017, eq. 6), over the videos that show the concept.

    A video of one shot, such as a still, says nothing about recurring and is left out.
    """
    positives, shots = np.bincount(video, positive), np.bincount(video)
    telling = (positives > 0) & (shots > 1)
    return gamma * float((positives[telling] / shots[telling]).mean()) if telling.any() else 0.0


def rescore_clips(
    scores: Float[np.ndarray, "*rows shots"], video: Videos, p: float
) -> Float[np.ndarray, "*rows shots"]:
    """`ŝ = (1 − p) s + p · max(s over the video's shots)` (eq. 4 and 5)."""
    if p == 0:
        return scores
    firsts = np.flatnonzero(np.diff(video, prepend=-1))
    best = np.maximum.reduceat(scores, firsts, axis=-1).repeat(np.diff(firsts, append=len(video)), axis=-1)
    return (1 - p) * scores + p * best


def kinship(images: Float[np.ndarray, "shots width"], video: Videos) -> Float[np.ndarray, "6 shots"]:
    """From 0 to 1, how much each shot looks like each of the next few of its video."""
    links = np.zeros((REACH, len(video)), np.float32)
    for step in range(1, min(REACH + 1, len(video))):
        cosine = np.einsum("sd,sd->s", images[:-step], images[step:])
        links[step - 1, :-step] = ((cosine - _UNLIKE) / (_ALIKE - _UNLIKE)).clip(0, 1) * (video[:-step] == video[step:])
    return links


def lift_by_kin(
    scores: Float[np.ndarray, " shots"], links: Float[np.ndarray, "6 shots"]
) -> Float[np.ndarray, " shots"]:
    """Eq. 4 with no labels: a shot moves towards a better one nearby, as far as the two look alike.

    Only two standard deviations of the gap count. More is no noise: something is in one shot and not the other.
    """
    lift = np.zeros_like(scores)
    for step, link in enumerate(links, 1):
        gap = (scores[step:] - scores[:-step]) * link[:-step]
        np.maximum(lift[:-step], gap, out=lift[:-step])
        np.maximum(lift[step:], -gap, out=lift[step:])
    return scores + _TRUST * np.minimum(lift, 2 * scores.std())

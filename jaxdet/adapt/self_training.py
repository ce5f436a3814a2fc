"""The paper's loop: learn features, fit a linear SVM, rescore the hard examples, promote a few, and repeat."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from jaxdet.adapt.batching import pad_rows
from jaxdet.adapt.crops import Crops
from jaxdet.adapt.examples import FOLDS, Examples
from jaxdet.adapt.outcome import Log
from jaxdet.progress import track
from jaxdet.svm import fit_svm


class Features(Protocol):
    def __call__(self, crops: Crops, /) -> Float[np.ndarray, "crops features"]: ...


FeatureLearner = Callable[[Crops, np.ndarray, Any, np.random.Generator, Log], Features]
"""From confident crops, which of them are objects, and the last round's features or None, to new features."""

APPEARANCE_WEIGHT = 2.5
MOST_ROUNDS = 8
_TOTAL_COST = 100.0  # The SVM's C times the number of examples, on features of unit variance in all.
_PROMOTED_SHARE = 0.1
_POSITIVE_BAR, _NEGATIVE_BAR = 0.0, -3.5
_BAR_STEP = 0.3  # Both bars rise each round: the judge grows surer of whatever it was last taught.


class Judge(NamedTuple):
    """One linear SVM a fold, each fitted without that fold, so that no box is judged by having been memorised."""

    weights: Float[np.ndarray, "folds features"]
    bias: Float[np.ndarray, " folds"]

    def margins(
        self, features: Float[np.ndarray, "crops features"], fold: Int[np.ndarray, " crops"]
    ) -> Float[np.ndarray, " crops"]:
        return (features @ self.weights.T)[np.arange(len(fold)), fold] + self.bias[fold]


def fixed_features(features: Features) -> FeatureLearner:
    """A learner that learns nothing, for features such as HOG."""
    return lambda *_: features


def fuse(standing: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """A departure: the paper ranks by the SVM alone, which here is often worse than the detector was."""
    return standing + APPEARANCE_WEIGHT * margins


def fit_judge(features: Float[np.ndarray, "examples features"], examples: Examples) -> Judge:
    confident = examples.label != 0
    label, fold = examples.label[confident], examples.fold[confident]
    # Padding keeps the solver from compiling again as the confident set grows.
    room = -(-len(features) // 256) * 256
    rows = pad_rows(features[confident], room)
    centre = rows.sum(0) / len(label)
    rows[: len(label)] -= centre
    scale = np.sqrt(len(label) / max(float(np.vdot(rows, rows)), 1e-12))
    rows *= scale
    taught = fold[:, None] != np.arange(FOLDS)
    # Where all of one class lies in a single fold, that fold cannot be held out.
    taught |= ~(taught[label > 0].any(0) & taught[label < 0].any(0))
    labels = np.broadcast_to(pad_rows(label, room), (FOLDS, room))
    svm = fit_svm(rows, labels, pad_rows(taught, room).T, c=_TOTAL_COST / taught.sum(0), balanced=True)
    weights = np.asarray(svm.weights) * np.float32(scale)
    return Judge(weights, np.asarray(svm.bias) - weights @ centre)


def promote(examples: Examples, margins: Float[np.ndarray, " examples"], rounds_done: int) -> Examples:
    """Make confident the few hard examples of which the detector and the judge together are surest."""
    fused = fuse(examples.standing, margins)
    label = examples.label.copy()
    few = max(1, int(_PROMOTED_SHARE * (label > 0).sum()))
    for side, bar in ((1, _POSITIVE_BAR), (-1, _NEGATIVE_BAR)):
        clearance = side * (fused - bar) - _BAR_STEP * rounds_done
        ready = np.flatnonzero((examples.label == 0) & (side * margins > 0) & (clearance > 0))
        label[ready[np.argsort(-clearance[ready], kind="stable")[:few]]] = side
    return examples._replace(label=label)


def self_train(
    crops: Crops, examples: Examples, learn: FeatureLearner, rng: np.random.Generator, log: Log
) -> tuple[Features, Judge]:
    """Repeat until nothing is promoted, for `MOST_ROUNDS` at most. Returns the last features and their judge."""
    features = None
    for done in track(range(MOST_ROUNDS), "Self-training"):
        confident = examples.label != 0

        def log_round(row: dict, number: int = done + 1) -> None:
            log({"round": number, **row})

        learned = learn(crops[confident], examples.label[confident] > 0, features, rng, log_round)
        if learned is not features:
            features, described = learned, learned(crops)
        judge = fit_judge(described, examples)
        before, examples = examples.label, promote(examples, judge.margins(described, examples.fold), done)
        promoted = int((examples.label != before).sum())
        counts = {name: int((before == side).sum()) for name, side in (("positive", 1), ("negative", -1), ("hard", 0))}
        log_round({**counts, "promoted": promoted})
        if not promoted:
            break
    return learned, judge

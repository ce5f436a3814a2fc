"""The default learner: three SVMs and the concepts' names, weighted by how each does on videos that it has not seen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Int8

from jaxdet.index import features
from jaxdet.index.examples import Examples, group_examples
from jaxdet.index.features import BOXES, CLASSES, IMAGE
from jaxdet.index.fusion import Trial, fit_weights
from jaxdet.index.rescoring import Videos
from jaxdet.index.scoring import Scorer, score_block
from jaxdet.svm import decision, fit_svm

COLUMNS = (IMAGE, BOXES, CLASSES)
_COLUMN_PRIOR, _NAME_PRIOR = (0.7, 0.2, 0.2), (1.0, 0.0)
_FOLDS = 4
_ENOUGH_NEGATIVES = 100
_TOLERANCE = 1e-3
_ROWS_AT_ONCE = 4096


class _Experts(NamedTuple):
    """One concept's SVMs, and every expert's mean and spread on its negatives."""

    weights: dict[str, np.ndarray]
    offset: Float[np.ndarray, " experts"]
    spread: Float[np.ndarray, " experts"]
    trial: Trial


def learn_stacked(
    verdicts: Int8[np.ndarray, "concepts shots"], read: features.Reader, video: Videos, names: Sequence[Scorer]
) -> list[Scorer]:
    """Every concept needs a positive. `names` score by each one's name and by its rivals', if words are known."""
    groups = group_examples(verdicts, range(len(verdicts)), _ENOUGH_NEGATIVES)
    experts = [one for group in groups for one in _train(group, read, video[group.rows], names)]
    prior = np.array([*_COLUMN_PRIOR, *_NAME_PRIOR[: len(names)]])
    scorers = []
    for row, (own, fitted) in enumerate(zip(experts, fit_weights([one.trial for one in experts], prior), strict=True)):
        # Scores are in standard deviations above the negatives, whatever the number of labels.
        shares = fitted if fitted.any() else prior
        gains = (shares / shares.sum() / own.spread).astype(np.float32)
        linear = {column: gain * own.weights[column][None] for column, gain in zip(COLUMNS, gains, strict=False)}
        by_name = zip(gains[len(COLUMNS) :], names, strict=True)
        match = {column: gain * values[[row]] for gain, name in by_name for column, values in name.match.items()}
        scorers.append(Scorer(np.array([gains @ own.offset], np.float32), linear, match))
    return scorers


def _train(group: Examples, read: features.Reader, video: Videos, names: Sequence[Scorer]) -> Iterator[_Experts]:
    video = np.unique(video, return_inverse=True)[1]
    # With one positive video there is nothing to hold out, and the weights stay those of the other concepts.
    testable = np.array([len(np.unique(video[positive])) > 1 for positive in group.positive])
    folds = np.where(testable[:, None], [_folds(positive, video) for positive in group.positive], _FOLDS)
    weights, biases, held_out = zip(*(_cross_validate(column, group, read, folds) for column in COLUMNS), strict=True)
    by_name = [_name_scores(name.select(group.concepts), group, read) for name in names]
    for row, scores in enumerate(np.stack([*held_out, *by_name], axis=-1)):
        positive, weight = group.positive[row], group.weight[row]
        used = weight > 0
        negatives = scores[used & ~positive] if (used & ~positive).any() else scores[used]
        mean, spread = negatives.mean(0), np.maximum(negatives.std(0), scores[used].std(0) / 10) + 1e-4
        tried = used & testable[row]
        votes = weight[tried] / np.bincount(video[tried])[video[tried]]
        yield _Experts(
            {column: values[row] for column, values in zip(COLUMNS, weights, strict=True)},
            np.array([*(bias[row] for bias in biases), *[0] * len(names)]) - mean,
            spread,
            Trial((scores[tried] - mean) / spread, positive[tried], votes),
        )


def _folds(positive: np.ndarray, video: Videos) -> Int[np.ndarray, " rows"]:
    """Whole videos are dealt in turn, those with the concept first, so that no fold holds all of them."""
    lacking = np.bincount(video, positive) == 0
    return (np.argsort(np.argsort(lacking, kind="stable")) % _FOLDS)[video]


def _cross_validate(
    column: str, group: Examples, read: features.Reader, folds: Int[np.ndarray, "concepts rows"]
) -> tuple[np.ndarray, np.ndarray, Float[np.ndarray, "concepts rows"]]:
    """Weights and biases from all the examples, and each example's score from the SVM that left its fold out."""
    vectors = features.decode(column, read([column], group.rows)[column])
    # Centred and scaled, so that one C suits every column.
    centre = vectors.mean(0)
    vectors -= centre
    scale = np.float32(1 / np.sqrt(np.vdot(vectors, vectors) / len(vectors) + 1e-6))
    vectors *= scale
    costs = np.concatenate([*(group.weight * (folds != fold) for fold in range(_FOLDS)), group.weight])
    svm = fit_svm(vectors, np.tile(np.where(group.positive, 1, -1), (_FOLDS + 1, 1)), costs, tolerance=_TOLERANCE)
    scores = np.asarray(decision(svm, vectors)).reshape(_FOLDS + 1, *folds.shape)
    weights = scale * np.asarray(svm.weights)[-len(folds) :]
    biases = np.asarray(svm.bias)[-len(folds) :] - weights @ centre
    return weights, biases, np.take_along_axis(scores, folds[None], 0)[0]


def _name_scores(names: Scorer, group: Examples, read: features.Reader) -> Float[np.ndarray, "concepts rows"]:
    parts = []
    for rows in np.split(group.rows, range(_ROWS_AT_ONCE, len(group.rows), _ROWS_AT_ONCE)):
        block = {column: features.to_device(column, values) for column, values in read(names.columns, rows).items()}
        parts.append(np.asarray(score_block(names, block))[:, : len(rows)])
    return np.concatenate(parts, axis=1)

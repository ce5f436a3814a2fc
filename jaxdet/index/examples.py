"""Choosing the shots to train on, and sharing them among concepts so that one matrix serves many SVMs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from jaxdet.index.labels import NEGATIVE, POSITIVE, UNLABELLED

MOST_EXAMPLES = 30_000
_MOST_ROWS_A_GROUP = 48_000
_MOST_CONCEPTS_A_GROUP = 64
_ROW_MULTIPLE = 128  # So that one more label seldom means another compilation.
_BACKGROUND_ROWS = 512
_BACKGROUND_WEIGHT = 0.1


class Examples(NamedTuple):
    """A group of concepts over the same rows, which repeat at the end, with no weight, to fill a round number."""

    concepts: list[int]
    rows: Int[np.ndarray, " rows"]
    positive: Bool[np.ndarray, "concepts rows"]
    weight: Float[np.ndarray, "concepts rows"]
    """1 for a label, less for the background, and 0 for a row that the concept does not use."""


def group_examples(
    verdicts: Int8[np.ndarray, "concepts shots"], concepts: Sequence[int], fewest_negatives: int
) -> Iterator[Examples]:
    """At most `MOST_EXAMPLES` for each concept. With too few negatives, unlabelled shots are a weak background."""
    # One order for all concepts, so that their samples of negatives mostly coincide.
    shuffled = np.random.default_rng(0).permutation(verdicts.shape[1])
    group: dict[int, np.ndarray] = {}
    rows = np.zeros(0, int)
    for concept in concepts:
        chosen = _sample(verdicts[concept], shuffled, fewest_negatives)
        if len(np.union1d(rows, chosen)) > _MOST_ROWS_A_GROUP or len(group) == _MOST_CONCEPTS_A_GROUP:
            yield _gather(verdicts, group, rows)
            group, rows = {}, rows[:0]
        group[concept], rows = chosen, np.union1d(rows, chosen)
    if group:
        yield _gather(verdicts, group, rows)


def _sample(verdicts: Int8[np.ndarray, " shots"], shuffled: np.ndarray, fewest_negatives: int) -> np.ndarray:
    in_order = verdicts[shuffled]
    positives, negatives = shuffled[in_order == POSITIVE], shuffled[in_order == NEGATIVE]
    background = shuffled[in_order == UNLABELLED] if len(negatives) < fewest_negatives else shuffled[:0]
    background = background[: max(_BACKGROUND_ROWS - len(positives) - len(negatives), _BACKGROUND_ROWS // 2)]
    others = np.concatenate([negatives, background])
    positives = positives[: MOST_EXAMPLES - min(len(others), MOST_EXAMPLES // 2)]
    return np.concatenate([positives, others])[:MOST_EXAMPLES]


def _gather(verdicts: np.ndarray, group: dict[int, np.ndarray], rows: np.ndarray) -> Examples:
    padded = np.pad(rows, (0, -len(rows) % _ROW_MULTIPLE), "edge")
    own = np.stack([verdicts[concept, padded] for concept in group])
    used = np.zeros(own.shape, bool)
    for line, chosen in zip(used, group.values(), strict=True):
        line[np.searchsorted(rows, chosen)] = True
    weight = used * np.where(own == UNLABELLED, _BACKGROUND_WEIGHT, 1)
    return Examples(list(group), padded, used & (own == POSITIVE), weight.astype(np.float32))

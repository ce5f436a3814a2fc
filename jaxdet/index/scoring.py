"""One form for every query and learned concept, and the kernel that scores a block of shots with it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdet.index.features import CLASSES, IMAGE, REGIONS, REGIONS_A_SHOT, Vectors

RIVALS, RIVALS_A_SCORE = "rivals", 16
_REGION_SHARE = 0.5  # Of the margin by which the best region matches better than the whole image.


class Scorer(NamedTuple):
    """Several scores, each a match with words or an example plus a linear function of stored columns."""

    bias: Float[np.ndarray, " scores"]
    linear: dict[str, Float[np.ndarray, "scores width"]]
    match: dict[str, Float[np.ndarray, "scores width"]]
    """By column: a direction for the image, the same for its regions, and weights for the detector's classes.

    Under `RIVALS` are directions, side by side, whose best match with the image counts against it.
    """

    @property
    def columns(self) -> list[str]:
        return sorted({IMAGE if column == RIVALS else column for column in (*self.linear, *self.match)})

    def select(self, rows: slice | list[int]) -> "Scorer":
        return jax.tree.map(lambda leaf: leaf[rows], self)


def stack(scorers: Sequence[Scorer]) -> Scorer:
    """A column that one of them does not use gets zeros."""

    def joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        widths = {column: values.shape[1] for part in parts for column, values in part.items()}
        return {
            column: np.concatenate(
                [part.get(column, np.zeros((len(one.bias), width))) for part, one in zip(parts, scorers, strict=True)],
                dtype=np.float32,
            )
            for column, width in widths.items()
        }

    bias = np.concatenate([scorer.bias for scorer in scorers], dtype=np.float32)
    return Scorer(bias, joined([scorer.linear for scorer in scorers]), joined([scorer.match for scorer in scorers]))


@jax.jit
def _project(weights: Float[Array, "scores width"], vectors: Vectors) -> Float[Array, "scores rows"]:
    # XLA's CPU backend converts the bytes on the fly for this layout of the product, and for no other.
    return jnp.matmul(weights, vectors.bytes.astype(jnp.float32).T, precision="highest") * vectors.scale[None]


@jax.jit
def score_block(scorer: Scorer, block: Mapping[str, Vectors]) -> Float[Array, "scores rows"]:
    total = jnp.asarray(scorer.bias)[:, None]
    for column, weights in scorer.linear.items():
        total += _project(weights, block[column])
    matches = {column: _project(weights, block[column]) for column, weights in scorer.match.items() if column != RIVALS}
    if RIVALS in scorer.match:
        rivals = _project(scorer.match[RIVALS].reshape(len(total) * RIVALS_A_SCORE, -1), block[IMAGE])
        total -= rivals.reshape(len(total), RIVALS_A_SCORE, -1).max(1)
    if REGIONS in matches:
        best = matches[REGIONS].reshape(len(total), -1, REGIONS_A_SHOT).max(2)
        total += _REGION_SHARE * jax.nn.relu(best - matches[IMAGE])
    return total + matches.get(IMAGE, 0) + matches.get(CLASSES, 0)

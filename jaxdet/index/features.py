"""The features kept for each shot. They are signed bytes, since scanning an archive is bound by memory."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8

from jaxdet.index.pooling import PARTS, POOLINGS, Pooling

IMAGE = "image"  # The backbone's embedding.
REGIONS = "regions"  # Embeddings of a few boxes, comparable with words.
CLASSES = "classes"  # How sure the detector is of each of its classes.
BOXES = "boxes"  # The maximum over all boxes' features. `part_columns` names the maxima over parts.
COUNTS = "counts"  # Of each class.
CLASS_BOXES, REGION_BOXES = "class_boxes", "region_boxes"  # `xyxy`, in 255ths of the frame.
REGIONS_A_SHOT = 4

_DOUBTFUL, _CERTAIN = -2.0, 7.0  # Log odds, past which the detector's differences are noise.
_SMALLEST_BLOCK = 256

Reader = Callable[[Sequence[str], Int[np.ndarray, " rows"]], Mapping[str, np.ndarray]]
"""Stored columns, for some rows."""


def part_columns(pooling: Pooling) -> list[str]:
    return [f"{pooling}_{part}" for part in range(PARTS)]


POOLED = [BOXES, *(column for pooling in POOLINGS for column in part_columns(pooling))]


class Vectors(NamedTuple):
    """A column on the device, padded with zero rows. Its value is `bytes * scale`."""

    bytes: Int8[Array, "rows width"]
    scale: Float[Array, " rows"]


def unit(vectors: Float[np.ndarray, "*rows width"]) -> Float[np.ndarray, "*rows width"]:
    values = np.asarray(vectors, np.float32)
    return values / np.sqrt(np.einsum("...d,...d->...", values, values) + 1e-12)[..., None]


def encode_directions(vectors: Float[np.ndarray, "*rows width"]) -> Int8[np.ndarray, "*rows width"]:
    """Length is lost: every use is of unit vectors."""
    return np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(-1, keepdims=True), 1e-12))).astype(np.int8)


def encode_evidence(probability: Float[np.ndarray, " classes"]) -> Int8[np.ndarray, " classes"]:
    odds = np.log((probability + 1e-4) / (1 - probability + 1e-4)).clip(_DOUBTFUL, _CERTAIN)
    return np.rint(127 * (odds - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL)).astype(np.int8)


def decode(column: str, stored: Int8[np.ndarray, "rows width"]) -> Float[np.ndarray, "rows width"]:
    """Evidence from 0 to 1, or else unit vectors."""
    return stored / np.float32(127) if column == CLASSES else unit(stored)


@jax.jit
def _inverse_lengths(stored: Int8[Array, "rows width"]) -> Float[Array, " rows"]:
    return jax.lax.rsqrt(jnp.square(stored.astype(jnp.float32)).sum(1) + 1e-12)


def to_device(column: str, stored: Int8[np.ndarray, "rows width"]) -> Vectors:
    """As `decode`, but left in bytes, and in one of few shapes so that kernels seldom compile."""
    rows = max(_SMALLEST_BLOCK, 1 << (len(stored) - 1).bit_length())
    padded = np.pad(stored, ((0, rows - len(stored)), (0, 0))) if rows > len(stored) else stored
    values = jax.device_put(padded.reshape(rows * REGIONS_A_SHOT, -1) if column == REGIONS else padded)
    scale = jax.device_put(np.full(rows, 1 / 127, np.float32)) if column == CLASSES else _inverse_lengths(values)
    return Vectors(values, scale)

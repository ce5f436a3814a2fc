"""Histograms of oriented gradients (Dalal and Triggs, 2005): the paper's hand-designed control."""

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float, UInt8

CELL = 8
ORIENTATIONS = 9
_CLIP = 0.2


@jax.jit
def hog(crops: UInt8[Array, "crops height width 3"]) -> Float[Array, "crops features"]:
    """Unsigned orientations in 8×8 cells, normalised in 2×2 blocks (L2-Hys): 3,780 values for a 128×64 crop."""
    return jax.vmap(_hog)(crops)


def _hog(crop: Array) -> Array:
    grey = jnp.pad(jnp.sqrt(sum(crop[..., band].astype(jnp.float32) for band in range(3))), 1, mode="edge")
    down, across = grey[2:, 1:-1] - grey[:-2, 1:-1], grey[1:-1, 2:] - grey[1:-1, :-2]
    position = jnp.arctan2(down, across) % jnp.pi * (ORIENTATIONS / jnp.pi)
    distance = jnp.abs(position[None] - jnp.arange(ORIENTATIONS)[:, None, None])
    votes = jnp.hypot(down, across)[None] * (1 - jnp.minimum(distance, ORIENTATIONS - distance)).clip(0)
    cells = votes.reshape(ORIENTATIONS, crop.shape[0] // CELL, CELL, -1, CELL).sum(2).sum(3)
    blocks = jnp.concatenate([cells[:, :-1, :-1], cells[:, :-1, 1:], cells[:, 1:, :-1], cells[:, 1:, 1:]])

    def unit(values: Array, floor: float) -> Array:
        return values * jax.lax.rsqrt(jnp.square(values).sum(0, keepdims=True) + floor)

    return unit(unit(blocks, 1.0).clip(max=_CLIP), 1e-2).ravel() / blocks[0].size ** 0.5

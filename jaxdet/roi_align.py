"""RoIAlign (He et al. 2017), for one box. `jax.vmap(roi_align, (None, 0))` does many."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def bin_weights(
    start: Float[Array, ""], stop: Float[Array, ""], length: int, bins: int, samples: int
) -> Float[Array, "bins length"]:
    """Along one axis, the weight of each cell in each bin: the mean of its samples' linear interpolations."""
    points = start - 0.5 + (stop - start) * (jnp.arange(bins * samples) + 0.5) / (bins * samples)
    tents = jax.nn.relu(1 - jnp.abs(points.clip(0, length - 1)[:, None] - jnp.arange(length)[None]))
    inside = (points >= -1) & (points <= length)
    return jnp.where(inside[:, None], tents, 0).reshape(bins, samples, length).mean(1)


def roi_align(
    features: Float[Array, "rows columns channels"], xyxy: Float[Array, " 4"], bins: int = 7, samples: int = 2
) -> Float[Array, "bins bins channels"]:
    """The mean of `samples` x `samples` bilinear samples in each bin of a box, given in cells of the map.

    It equals torchvision's with `aligned=True`: samples off the map count as zero, and an empty box samples its
    point. Bilinear sampling is separable, so this is two matrix products and no gather.
    """
    rows, columns, _ = features.shape
    down = bin_weights(xyxy[1], xyxy[3], rows, bins, samples)
    across = bin_weights(xyxy[0], xyxy[2], columns, bins, samples)
    return jnp.einsum("ir,jc,rcd->ijd", down, across, features, precision="highest")

"""The paper's three levels of features, and the representation that joins them."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxdet.adapt import kernels
from jaxdet.adapt.training import TrainState
from jaxdet.hardware import compute_dtype, fastest_dtype, on_cpu

_SPECTRAL_CHANNELS = 16  # With fewer, the transforms cost more than they save.
_CONTRAST_FLOOR = 0.3
_LEVEL_LENGTHS = (1.0, 0.5, 0.15)


class Level(NamedTuple):
    """A trained level, with the whitening folded into its kernel."""

    mean: Float[Array, " channels"]
    kernel: kernels.Kernel
    classifier: Float[Array, "maps 2"]
    spectrum: Array | None = None
    in_bytes: kernels.ByteKernel | None = None


_spectrum = jax.jit(kernels.spectrum, static_argnums=(1, 2))


def finish_level(state: TrainState, patch: tuple[int, int], inputs: kernels.Maps) -> Level:
    """Prepare a level for maps with the shape and type of `inputs`."""
    (filters, classifier), (mean, matrix) = state.params, state.whitening
    blocks = filters.reshape(len(filters), -1, len(matrix))
    kernel = jnp.einsum("ab,npb->pan", matrix, blocks).reshape(*patch, len(mean), -1)
    level = Level(jnp.asarray(mean), kernel.astype(compute_dtype()), jnp.asarray(classifier))
    if inputs.dtype == jnp.uint8 and fastest_dtype() == jnp.int8:
        return level._replace(in_bytes=kernels.byte_kernel(kernel, mean))
    if on_cpu() and len(mean) >= _SPECTRAL_CHANNELS and patch != inputs.shape[1:3]:
        return level._replace(spectrum=_spectrum(level.kernel, *inputs.shape[1:3]))
    return level


@jax.jit
def apply_level(level: Level, maps: kernels.Maps) -> kernels.Pooled:
    """Convolution, subspace pooling and max pooling, in the layout that suits the platform."""
    centred = maps.astype(jnp.float32) - level.mean[None, None, None]
    if not on_cpu():
        return kernels.batched(centred, level.kernel)
    if level.in_bytes is not None and maps.dtype == jnp.uint8:
        return kernels.in_bytes(maps, level.in_bytes, level.kernel.shape[:2])
    if level.spectrum is not None:
        return kernels.spectral(centred, level.spectrum, level.kernel.shape[:2])
    if maps.shape[1:3] == level.kernel.shape[:2]:
        return kernels.whole_map(centred, level.kernel)
    return kernels.crop_by_crop(centred, level.kernel)


@jax.jit
def pooled_maps(levels: Sequence[Level], crops: kernels.Maps) -> list[kernels.Pooled]:
    """The output of each level. At the paper's sizes: 30×14×100, 6×2×100 and 1×1×100."""
    maps = [crops]
    for level in levels:
        maps.append(apply_level(level, maps[-1]))
    return maps[1:]


@jax.jit
def join_levels(maps: Sequence[kernels.Pooled]) -> Float[Array, "crops features"]:
    """The representation for the SVM.

    Each cell is normalised for contrast, as HOG's blocks are: raw energies mostly measure the light. Each level then
    gets a fixed length, since the number of its values says nothing of their worth.
    """

    def normalised(pooled: Array, length: float) -> Array:
        roots = jnp.sqrt(pooled)
        roots -= roots.mean(-1, keepdims=True)
        contrast = jnp.square(roots).mean(-1, keepdims=True)
        cells = roots * jax.lax.rsqrt(contrast + _CONTRAST_FLOOR * contrast.mean((1, 2), keepdims=True) + 1e-8)
        return cells.reshape(len(cells), -1) * length / cells[0].size ** 0.5

    return jnp.concatenate(list(map(normalised, maps, _LEVEL_LENGTHS)), axis=1)


@jax.jit
def classifier_margins(levels: Sequence[Level], maps: Sequence[kernels.Pooled]) -> Float[Array, "crops levels"]:
    """Each level's vote for the object by its own weights `T`, on the mean of its pooled map."""
    votes = [pooled.mean((1, 2)) @ level.classifier for level, pooled in zip(levels, maps, strict=True)]
    return jnp.stack([vote[:, 1] - vote[:, 0] for vote in votes], axis=1)

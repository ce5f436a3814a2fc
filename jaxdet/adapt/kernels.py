"""One level of the hierarchy (convolution, subspace pooling, max pooling) in layouts that agree.

`batched` is the reference, and what accelerators run. The others suit a CPU.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float, Int8, UInt8

from jaxdet.adapt.losses import ROOT_FLOOR, subspace_energy, subspace_pool
from jaxdet.models.int8 import byte_product, round_kernel

POOL = 4
_TENSOR_CORE_CHANNELS = 8
_MOST_BANDS = 6  # A sixth of a crop's responses at level 1 is about what one core's cache holds.

Maps = Float[Array, "crops height width channels"]
Pooled = Float[Array, "crops rows columns maps"]
Kernel = Float[Array, "patch_height patch_width channels filters"]


def pooled_length(responses: int) -> int:
    """Cells along an axis. A last cell is kept if it is at least half full: 121 gives 30, 23 gives 6, 7 gives 2."""
    return max(1, (responses + POOL // 2) // POOL)


def _used(size: int, patch: int) -> int:
    """Responses along an axis that fall in some cell."""
    return min(size - patch + 1, POOL * pooled_length(size - patch + 1))


def batched(maps: Maps, kernel: Kernel) -> Pooled:
    patch_height, patch_width, channels, count = kernel.shape
    rows, columns = map(_used, maps.shape[1:3], kernel.shape[:2])
    maps = maps[:, : rows + patch_height - 1, : columns + patch_width - 1].astype(kernel.dtype)
    if channels < _TENSOR_CORE_CHANNELS:
        # Each line of a patch becomes one deep pixel, which makes level 1 four times as fast on a GPU.
        maps = jnp.concatenate([maps[:, :, x : x + columns] for x in range(patch_width)], -1)
        kernel = kernel.reshape(patch_height, 1, -1, count)
    responses = lax.conv_general_dilated(maps, kernel, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    return jax.vmap(_pool)(responses)


def crop_by_crop(maps: Maps, kernel: Kernel) -> Pooled:
    """Patches times filters, for one crop at a time, so that its responses never leave the cache."""
    matrix = kernel.reshape(-1, kernel.shape[-1])
    # Copied as integers: XLA would move bfloat16 by way of float32.
    bits = maps.astype(kernel.dtype).view(f"uint{8 * kernel.itemsize}")

    def respond(patches: Array) -> Array:
        return jnp.matmul(patches.view(kernel.dtype), matrix, preferred_element_type=jnp.float32)

    return _each_crop(bits, kernel.shape[:2], respond)


class ByteKernel(NamedTuple):
    """A kernel and the centring before it: the responses are `(patch · rows − offset) × step`."""

    rows: Int8[Array, "filters inputs"]
    offset: Float[Array, "1 filters"]
    step: Float[Array, "1 filters"]


def byte_kernel(kernel: Kernel, mean: Float[Array, " channels"]) -> ByteKernel:
    rows, step = round_kernel(np.asarray(kernel, np.float32).transpose(3, 0, 1, 2))
    offset = (rows * np.asarray(mean)).sum((1, 2, 3))
    return ByteKernel(*jax.device_put((rows.reshape(len(rows), -1), offset[None], step[None])))


def in_bytes(crops: UInt8[Array, "crops height width channels"], kernel: ByteKernel, patch: tuple[int, ...]) -> Pooled:
    """As `crop_by_crop`, for a CPU that multiplies bytes twice as fast as bfloat16. Pixels are bytes already."""
    return _each_crop(
        crops,
        patch,
        lambda patches: (byte_product(patches, kernel.rows).astype(jnp.float32) - kernel.offset) * kernel.step,
    )


def _each_crop(maps: Array, patch: tuple[int, ...], respond: Callable[[Array], Array]) -> Pooled:
    _, height, _, channels = maps.shape
    rows, columns = map(_used, maps.shape[1:3], patch)
    run = patch[1] * channels
    tall = rows // max(count for count in range(1, _MOST_BANDS + 1) if count == 1 or rows % (count * POOL) == 0)

    def one(crop: Array) -> Array:
        # In a strip that is one patch wide, each patch is a single run of memory.
        lines = crop.reshape(height, -1)
        strips = jax.vmap(lambda x: lax.dynamic_slice(lines, (0, x * channels), (height, run)))(jnp.arange(columns))
        strips = strips.reshape(columns, -1)

        def band(first: Array) -> Array:
            part = lax.dynamic_slice(strips, (0, first * run), (columns, (tall + patch[0] - 1) * run))
            patches = jnp.concatenate([part[:, y * run : (y + patch[0]) * run] for y in range(tall)])
            return _pool(respond(patches).reshape(tall, columns, -1))

        pooled = lax.map(band, jnp.arange(0, rows, tall))
        return pooled.reshape(-1, *pooled.shape[2:])

    return lax.map(one, maps)


def whole_map(maps: Maps, kernel: Kernel) -> Pooled:
    """Level 3, whose one patch is the whole map."""
    flat, matrix = maps.reshape(len(maps), -1).astype(kernel.dtype), kernel.reshape(-1, kernel.shape[-1])
    return subspace_pool(jnp.matmul(flat, matrix, preferred_element_type=jnp.float32))[:, None, None]


def spectrum(kernel: Kernel, height: int, width: int) -> Float[Array, "frequencies 2*channels filters"]:
    """The kernel as `spectral` needs it for maps of this size."""
    basis = _fourier_basis(height, width)[:, :, : kernel.shape[0], : kernel.shape[1]]
    parts = jnp.einsum("fpyx,yxcn->fpcn", basis, kernel.astype(jnp.float32))
    return parts.reshape(len(basis), -1, kernel.shape[-1]).astype(kernel.dtype)


def spectral(
    maps: Maps, kernel_spectrum: Float[Array, "frequencies 2*channels filters"], patch: tuple[int, ...]
) -> Pooled:
    """The convolution as a product of spectra: on level 2's small, deep maps that is a fifth of the arithmetic."""
    crops, height, width, channels = maps.shape
    dtype = kernel_spectrum.dtype
    rows, columns = map(_used, (height, width), patch)
    basis = _fourier_basis(height, width)
    frequencies = len(basis)
    # Half of a real signal's spectrum is left out, so the frequencies that have a mirror image count twice.
    across = np.arange(frequencies) % (width // 2 + 1)
    repeats = np.where((across == 0) | (2 * across == width), 1, 2)
    inverse = basis[:, :, :rows, :columns] * repeats[:, None, None, None] / (height * width)

    def times(a: Array | np.ndarray, b: Array) -> Array:
        return jnp.matmul(jnp.asarray(a, dtype), b.astype(dtype), preferred_element_type=jnp.float32)

    places = maps.transpose(1, 2, 0, 3).reshape(height * width, -1)
    parts = times(basis.reshape(2 * frequencies, -1), places).reshape(frequencies, 2, crops, channels).astype(dtype)
    real, imaginary = parts[:, 0], parts[:, 1]
    # Rows that give the real, then the imaginary part of the product with the kernel's conjugate.
    pairs = jnp.concatenate([jnp.concatenate([real, imaginary], 2), jnp.concatenate([imaginary, -real], 2)], 1)
    filtered = times(pairs, kernel_spectrum).reshape(2 * frequencies, -1)
    responses = times(inverse.reshape(2 * frequencies, -1).T, filtered).reshape(rows, columns, crops, -1)
    return _pool(responses).transpose(2, 0, 1, 3)


def _fourier_basis(height: int, width: int) -> Float[np.ndarray, "frequencies 2 height width"]:
    down, across, y, x = np.ogrid[:height, : width // 2 + 1, :height, :width]
    phase = (-2 * np.pi * (down * y / height + across * x / width)).reshape(-1, height, width)
    return np.stack([np.cos(phase), np.sin(phase)], 1).astype(np.float32)


def _pool(responses: Float[Array, "height width *crops filters"]) -> Float[Array, "rows columns *crops maps"]:
    """Written as slices, which XLA fuses into one pass. The root comes after the maximum, on a sixteenth as many."""
    height, width = responses.shape[:2]
    rows, columns = pooled_length(height), pooled_length(width)
    padding = [(0, POOL * rows - height), (0, POOL * columns - width)] + [(0, 0)] * (responses.ndim - 2)
    cells = jnp.pad(responses, padding).reshape(rows, POOL, columns, POOL, *responses.shape[2:])
    energy = jnp.zeros(())
    for y, x in np.ndindex(min(POOL, height), min(POOL, width)):
        energy = jnp.maximum(energy, subspace_energy(cells[:, y, :, x].astype(jnp.float32)))
    return jnp.sqrt(energy + ROOT_FLOOR)

"""Feature maps between convolutions, held in a narrow type together with what it takes to read them."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Shaped

from jaxdet.hardware import on_cpu
from jaxdet.models.int8 import TINY, nearest_byte

_SAMPLES_A_SIDE = 7
_LARGEST_SAMPLE_STRIDE = 4
_HEADROOM = 1.3

Map = Float[Array, "batch rows columns channels"]


class ScaledMap(NamedTuple):
    """Stands for `values * step + offset`."""

    values: Shaped[Array, "batch rows columns channels"]
    step: Float[Array, "#batch 1 1 #channels"] | float = 1.0
    offset: Float[Array, "1 1 1 channels"] | None = None

    def widen(self, stride: int = 1) -> Map:
        scaled = self.values[:, ::stride, ::stride].astype(jnp.float32) * self.step
        return scaled if self.offset is None else scaled + self.offset


def rectify(terms: Sequence[ScaledMap], dtype: DTypeLike) -> ScaledMap:
    """The ReLU of a sum, ready to be multiplied in `dtype`.

    Bytes get one step an image. Their range is read off a grid of samples and rare values above it are clipped,
    so that the map is summed and rounded in one pass and never stored as floats.
    """

    def total(stride: int) -> Map:
        return sum((term.widen(stride) for term in terms[1:]), terms[0].widen(stride))

    if not on_cpu():
        # In the convolution's own type, so that cuDNN does the sum and the ReLU as it writes the result.
        parts = (part.astype(dtype) for term in terms for part in (term.values, term.offset) if part is not None)
        return ScaledMap(jax.nn.relu(reduce(jnp.add, parts)))
    if dtype != jnp.int8:
        return ScaledMap(jax.nn.relu(total(1)).astype(dtype))
    stride = max(1, min(min(terms[0].values.shape[1:3]) // _SAMPLES_A_SIDE, _LARGEST_SAMPLE_STRIDE))
    # ReLU on the bits: XLA would otherwise pull the sum into the reduction and store each of its operands.
    sample = jnp.maximum(total(stride).view(jnp.int32), 0).view(jnp.float32)
    step = jnp.maximum(sample.max((1, 2, 3), keepdims=True), TINY) * (_HEADROOM if stride > 1 else 1) / 255
    return ScaledMap(nearest_byte(((total(1) if stride > 1 else sample) * (1 / step)).clip(0, 255)), step)


def max_pool(x: ScaledMap) -> ScaledMap:
    """3x3 at stride 2, as slices: on a CPU they are three times as fast as `reduce_window`."""
    values = x.values
    lowest = jnp.array(jnp.iinfo(jnp.int32).min, values.dtype)
    for axis in (1, 2):
        last = values.shape[axis] % 2
        values, odd = (jax.lax.slice_in_dim(values, start, None, 2, axis) for start in (0, 1))
        for first in (0, 1):
            padding = [(first, last - first, 0) if other == axis else (0, 0, 0) for other in range(4)]
            values = jnp.maximum(values, jax.lax.pad(odd, lowest, padding))
    return x._replace(values=values)

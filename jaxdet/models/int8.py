"""Products of bytes. Weights have one step for each output; activations take theirs from the image at hand.

So there is no calibration, and an image's result does not depend on the other images.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir
from jaxtyping import Array, Float, Int8, Int32, UInt8

TINY = 1e-20


def _product_shape(rows: Any, weight: Any) -> Any:
    return jax.core.ShapedArray((rows.shape[0], weight.shape[0]), np.int32)


def _lower_product(context: Any, rows: ir.Value, weight: ir.Value) -> list[ir.Value]:
    result = ir.RankedTensorType.get(context.avals_out[0].shape, ir.IntegerType.get_signless(32))
    return [stablehlo.dot_general(result, rows, weight, stablehlo.DotDimensionNumbers.get([], [], [1], [1]))]


# XLA's VNNI kernel takes only unsigned times signed, and `lax.dot` would widen such a pair to int32.
_product = Primitive("uint8_times_int8")
_product.def_abstract_eval(_product_shape)
mlir.register_lowering(_product, _lower_product)


@jax.jit
def byte_product(rows: UInt8[Array, "rows inputs"], weight: Int8[Array, "out inputs"]) -> Int32[Array, "rows out"]:
    return _product.bind(rows, weight)


def round_weight(
    weight: Float[np.ndarray, "out *inputs"],
) -> tuple[Int8[np.ndarray, "out *inputs"], Float[np.ndarray, " out"]]:
    """The bytes, and the step that each output's are counted in."""
    step = np.maximum(np.abs(weight).max(tuple(range(1, weight.ndim)), keepdims=True), TINY) / 127
    return np.rint(weight / step).astype(np.int8), step.ravel()


def round_kernel(
    kernel: Float[np.ndarray, "out size size inputs"],
) -> tuple[Int8[np.ndarray, "out size size inputs"], Float[np.ndarray, " out"]]:
    """As `round_weight`, but each tap passes its error on to the next, so that on a smooth image errors cancel."""
    step = np.maximum(np.abs(kernel).max((1, 2, 3), keepdims=True), TINY) / 126
    running = np.rint((kernel / step).reshape(len(kernel), -1, kernel.shape[-1]).cumsum(1))
    return np.diff(running, axis=1, prepend=0).astype(np.int8).reshape(kernel.shape), step.ravel()


def nearest_byte(x: Array) -> Array:
    # Adding 2^23 leaves the rounded value in the low bits. It vectorises better than a checked conversion.
    return jax.lax.bitcast_convert_type(x + 2.0**23, jnp.int32).astype(jnp.uint8)


def round_rows(x: Float[Array, "rows inputs"]) -> tuple[UInt8[Array, "rows inputs"], Array, Array]:
    """Bytes, step and zero of each row, so that `x = (bytes - zero) * step`. Zero itself stays exact."""
    low, high = jnp.minimum(x.min(1, keepdims=True), 0), jnp.maximum(x.max(1, keepdims=True), TINY)
    step = (high - low) / 254
    zero = jnp.ceil(-low / step)
    return nearest_byte(x * (1 / step) + zero), step, zero

"""A matrix product that is fast in low precision in both directions of differentiation."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(a: Float[Array, "m k"], b: Float[Array, "k n"], dtype: DTypeLike) -> Float[Array, "m n"]:
    """`a @ b` of float32 arrays, multiplied in `dtype` and summed in float32.

    JAX's own gradient would multiply float32 by `dtype`, which has no fast kernel on a CPU.
    """
    return jnp.matmul(a.astype(dtype), b.astype(dtype), preferred_element_type=jnp.float32)


def _forward(a: Array, b: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    return product(a, b, dtype), (a, b)


def _backward(dtype: DTypeLike, saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    a, b = saved
    return product(cotangent, b.T, dtype), product(a.T, cotangent, dtype)


product.defvjp(_forward, _backward)

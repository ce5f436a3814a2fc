"""Matrix products that are fast in low precision in both directions of differentiation.

They multiply in `dtype` and sum in float32. JAX's own gradients would multiply float32 by `dtype`, or contract the
left factor's first axis, and a CPU has a fast kernel for neither.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float


def _times(a: Array, b: Array, dtype: DTypeLike, b_axis: int = 0) -> Array:
    axes = (((1,), (b_axis,)), ((), ()))
    return jax.lax.dot_general(a.astype(dtype), b.astype(dtype), axes, preferred_element_type=jnp.float32)


def _stored_transposed(a: Array, dtype: DTypeLike) -> Array:
    """As integers, so that XLA neither folds the transposition into the product nor widens it to float32."""
    return a.astype(dtype).view(f"uint{8 * jnp.dtype(dtype).itemsize}").T.view(dtype)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def row_products(a: Float[Array, "m k"], b: Float[Array, "n k"], dtype: DTypeLike) -> Float[Array, "m n"]:
    """`a @ b.T`."""
    return _times(a, b, dtype, b_axis=1)


def _row_products_backward(dtype: DTypeLike, saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    a, b = saved
    return _times(cotangent, b, dtype).astype(a.dtype), _times(_stored_transposed(cotangent, dtype), a, dtype)


row_products.defvjp(lambda a, b, dtype: (row_products(a, b, dtype), (a, b)), _row_products_backward)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def gram(rows: Float[Array, "n k"], dtype: DTypeLike) -> Float[Array, "n n"]:
    """`rows @ rows.T`, whose gradient needs one product where that of `row_products` needs two."""
    return _times(rows, rows, dtype, b_axis=1)


gram.defvjp(
    lambda rows, dtype: (gram(rows, dtype), rows),
    lambda dtype, rows, cotangent: (_times(cotangent + cotangent.T, rows, dtype),),
)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def quadratic_form(rows: Float[Array, "m n"], symmetric: Float[Array, "n n"], dtype: DTypeLike) -> Float[Array, " m"]:
    """`hᵀ A h` of each row. Its gradient for the rows reuses the product."""
    return _form(rows, symmetric, dtype)[0]


def _form(rows: Array, symmetric: Array, dtype: DTypeLike) -> tuple[Array, tuple[Array, Array]]:
    echo = _times(rows, symmetric, dtype)
    return (rows * echo).sum(-1), (rows, echo)


def _form_backward(dtype: DTypeLike, saved: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    (rows, echo), weight = saved, cotangent[:, None]
    return 2 * weight * echo, _times(_stored_transposed(weight * rows, dtype), rows, dtype)


quadratic_form.defvjp(_form, _form_backward)

"""The losses of Yang, Shu and Shah, "Semi-supervised Learning of Feature Hierarchies for Object Detection in a Video".

`W` (`filters`) has one filter a row, and `T` (`classifier`) one class a column. Losses give one value an example.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike
from jaxtyping import Float

from jaxdet.adapt.products import gram, quadratic_form, row_products

GROUP = 4
ROOT_FLOOR = 1e-6
"""Inside every square root, so that the gradient on a black crop is finite."""


def subspace_energy(responses: Float[Array, "*places filters"]) -> Float[Array, "*places maps"]:
    """`V h²`. Map `j` sums the filters `j`, `j + maps`, `j + 2 maps` and `j + 3 maps`: whole vectors add at once."""
    first, *others = (part * part for part in jnp.split(responses, GROUP, axis=-1))
    return sum(others, first)


def subspace_pool(responses: Float[Array, "*places filters"]) -> Float[Array, "*places maps"]:
    """`p = sqrt(V h²)`."""
    return jnp.sqrt(subspace_energy(responses) + ROOT_FLOOR)


def generative_loss(
    filters: Float[Array, "filters inputs"],
    patches: Float[Array, "patches inputs"],
    sparsity: float,
    dtype: DTypeLike = jnp.float32,
) -> Float[Array, " patches"]:
    """Eq. 3 and 4: `‖x − Wᵀh‖² + λ ‖p‖₁`, with `h = Wx`."""
    responses, error = _encode(filters, patches, dtype)
    return error + sparsity * subspace_pool(responses).sum(-1)


def patch_discriminative_loss(
    classifier: Float[Array, "maps classes"],
    pooled: Float[Array, "*patches maps"],
    one_hot: Float[Array, "*patches classes"],
) -> Float[Array, "*patches"]:
    """Eq. 5: `‖softmax(Tp) − c‖₁`. An L1 distance, not a cross-entropy."""
    return jnp.abs(jax.nn.softmax(pooled @ classifier) - one_hot).sum(-1)


def image_discriminative_loss(
    classifier: Float[Array, "maps classes"],
    pooled: Float[Array, "images patches maps"],
    one_hot: Float[Array, "images classes"],
) -> Float[Array, " images"]:
    """Eq. 6: eq. 5 on the mean of `p` over an image's patches."""
    return patch_discriminative_loss(classifier, pooled.mean(1), one_hot)


def hybrid_loss(
    filters: Float[Array, "filters inputs"],
    classifier: Float[Array, "maps classes"],
    patches: Float[Array, "images patches inputs"],
    one_hot: Float[Array, "images classes"],
    sparsity: float,
    discrimination: float,
    dtype: DTypeLike = jnp.float32,
) -> tuple[Float[Array, " images"], dict[str, Float[Array, " images"]]]:
    """Eq. 7: `E_gen + β E_dis`, and its two terms.

    `E_gen` is a mean over the image's patches, so that β does not depend on how many are sampled. A departure: `p` is
    centred over the batch before `T`, which stands for a bias. As `p` is positive, the softmax otherwise saturates
    within a few steps, and the L1 distance has no gradient there.
    """
    flat = patches.reshape(-1, patches.shape[-1])
    responses, error = _encode(filters, flat, dtype)
    pooled = subspace_pool(responses).reshape(*patches.shape[:2], -1)
    generative = (error.reshape(patches.shape[:2]) + sparsity * pooled.sum(-1)).mean(1)
    discriminative = image_discriminative_loss(classifier, pooled - pooled.mean((0, 1), keepdims=True), one_hot)
    return generative + discrimination * discriminative, {"generative": generative, "discriminative": discriminative}


def _encode(filters: Array, patches: Array, dtype: DTypeLike) -> tuple[Array, Array]:
    """`h`, and `‖x − Wᵀh‖²` as a quadratic form in the shorter of `x` and `h`. No reconstruction is built."""
    count, inputs = filters.shape
    responses = row_products(patches, filters, dtype)
    if inputs <= count:
        lost = jnp.eye(inputs) - filters.T @ filters
        return responses, quadratic_form(patches.astype(jnp.float32), lost @ lost, dtype)
    # Summed by a product, or XLA would first store all the patches in float32.
    energy = row_products(jnp.square(patches.astype(jnp.float32)), jnp.ones((1, inputs)), dtype)[:, 0]
    return responses, energy + quadratic_form(responses, gram(filters, dtype) - 2 * jnp.eye(count), dtype)

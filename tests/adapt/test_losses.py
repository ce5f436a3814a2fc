import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from jaxdet.adapt.losses import generative_loss, hybrid_loss, image_discriminative_loss, patch_discriminative_loss
from jaxdet.adapt.products import gram, row_products


@pytest.fixture(autouse=True)
def full_float32():
    """GPUs multiply float32 at lower precision unless told not to."""
    with jax.default_matmul_precision("highest"):
        yield


def by_the_equations(filters, patches):
    """Reconstruction error and p, with V written out as a matrix."""
    w, v = filters, np.tile(np.eye(len(filters) // 4), 4)
    h = patches @ w.T
    return np.square(patches - h @ w).sum(-1), np.sqrt(np.square(h) @ v.T)


@pytest.mark.parametrize("inputs", [6, 40], ids=["overcomplete", "undercomplete"])
def test_losses_equal_the_equations(inputs):
    rng = np.random.default_rng(0)
    filters, classifier = rng.normal(0, 0.2, (12, inputs)), rng.normal(size=(3, 2))
    patches, one_hot = rng.normal(size=(4, 5, inputs)), np.eye(2)[[0, 1, 1, 0]]
    error, p = by_the_equations(filters, patches)
    generative = error + 0.3 * p.sum(-1)
    np.testing.assert_allclose(generative_loss(filters, patches[0], 0.3), generative[0], rtol=1e-4)

    def distance(pooled):
        return np.abs(softmax(pooled @ classifier, -1) - one_hot).sum(-1)

    np.testing.assert_allclose(patch_discriminative_loss(classifier, p[:, 0], one_hot), distance(p[:, 0]), rtol=1e-4)
    np.testing.assert_allclose(image_discriminative_loss(classifier, p, one_hot), distance(p.mean(1)), rtol=1e-4)
    total, _ = hybrid_loss(filters, classifier, patches, one_hot, 0.3, 7.0)
    np.testing.assert_allclose(total, generative.mean(1) + 7 * distance(p.mean(1) - p.mean((0, 1))), rtol=1e-4)


@pytest.mark.parametrize("inputs", [6, 40])
def test_gradients_are_finite_on_black_crops(inputs):
    def loss(filters, classifier, patches):
        return hybrid_loss(filters, classifier, patches, jnp.eye(2), 0.3, 7.0)[0].sum()

    gradients = jax.grad(loss, (0, 1, 2))(jnp.ones((12, inputs)), jnp.ones((3, 2)), jnp.zeros((2, 5, inputs)))
    assert all(np.isfinite(gradient).all() for gradient in gradients)


def test_the_products_have_the_gradients_of_plain_ones():
    rng = np.random.default_rng(0)
    a, b, mix = (rng.normal(size=shape).astype(np.float32) for shape in [(3, 4), (5, 4), (5, 5)])
    ours = jax.grad(lambda a, b: jnp.sin(row_products(a, b, jnp.float32) @ (gram(b, jnp.float32) * mix)).sum(), (0, 1))
    plain = jax.grad(lambda a, b: jnp.sin(a @ b.T @ (b @ b.T * mix)).sum(), (0, 1))
    for gradient, expected in zip(ours(a, b), plain(a, b), strict=True):
        np.testing.assert_allclose(gradient, expected, atol=1e-2)

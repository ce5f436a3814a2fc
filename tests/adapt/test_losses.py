import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from jaxdet.adapt.losses import generative_loss, hybrid_loss, image_discriminative_loss, patch_discriminative_loss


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


@pytest.mark.parametrize("inputs", [6, 40])
def test_the_gradients_are_those_of_the_plain_equation(inputs):
    def plain(filters, patches):
        h = patches @ filters.T
        return jnp.square(patches - h @ filters).sum(-1) + 0.3 * jnp.sqrt(jnp.square(h).reshape(5, 4, 3).sum(1)).sum(-1)

    def gradients(loss):
        return jax.grad(lambda *both: jnp.arange(5.0) @ loss(*both), (0, 1))(filters, patches)

    rng = np.random.default_rng(0)
    filters, patches = rng.normal(0, 0.3, (12, inputs)).astype("f"), rng.normal(size=(5, inputs)).astype("f")
    for ours, expected in zip(gradients(lambda *both: generative_loss(*both, 0.3)), gradients(plain), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-3, atol=1e-3)

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdet.index.pooling import aspect_parts, box_features, pool_boxes, size_parts, spatial_parts
from jaxdet.roi_align import roi_align

pool = jax.jit(pool_boxes)


def boxes(seed, count=12):
    """On a coarse grid, so that equal sizes and empty boxes occur."""
    rng = np.random.default_rng(seed)
    xyxy = np.sort(rng.integers(0, 5, (count, 2, 2)), axis=1).reshape(count, 4) / 4
    return rng.normal(size=(count, 5)).astype(np.float32), xyxy.astype(np.float32), rng.permutation(count) < 7


@pytest.mark.parametrize("seed", range(8))
def test_order_does_not_matter_and_masking_is_subsetting(seed):
    features, xyxy, mask = boxes(seed)
    pooled = pool(features, xyxy, mask)
    order = np.random.default_rng(seed).permutation(len(mask))
    np.testing.assert_array_equal(pool(features[order], xyxy[order], mask[order]), pooled)
    np.testing.assert_array_equal(pool(features[mask], xyxy[mask], mask[mask]), pooled)
    np.testing.assert_array_equal(pooled[0], features[mask].max(0))
    np.testing.assert_array_equal(pool(np.where(mask[:, None], features, np.nan), xyxy, mask), pooled)


def test_empty_parts_and_images_are_zero():
    features, xyxy, mask = boxes(0)
    assert not pool(features, xyxy, mask & False).any()
    assert not pool(features[:0], xyxy[:0], mask[:0]).any()
    one_tall_box_at_the_top = pool(-jnp.ones((1, 1)), jnp.array([[0, 0, 0.1, 0.3]]), jnp.array([True]))
    assert one_tall_box_at_the_top.ravel().tolist() == [-1, -1, 0, 0, -1, 0, 0, -1, 0, 0]


def test_parts_are_the_papers():
    xyxy = jnp.array([[0, 0.8, 0.9, 1], [0, 0, 0.1, 0.5], [0, 0.4, 0.3, 0.7]])
    assert spatial_parts(xyxy).tolist() == [2, 0, 1]
    assert size_parts(xyxy, jnp.ones(3, bool)).tolist() == [2, 0, 1]
    assert aspect_parts(xyxy, 1.0).tolist() == [2, 0, 1]
    assert aspect_parts(xyxy, 5.0).tolist() == [2, 1, 2]


def test_vmap_is_a_loop():
    images = [boxes(seed) for seed in range(3)]
    batched = jax.vmap(pool)(*map(np.stack, zip(*images, strict=True)))
    np.testing.assert_array_equal(batched, [pool(*image) for image in images])


def test_box_features_are_the_mean_of_roi_align():
    maps, xyxy = np.random.default_rng(0).normal(size=(6, 9, 4)).astype(np.float32), boxes(1)[1]
    expected = jax.jit(jax.vmap(roi_align, (None, 0)))(maps, xyxy * np.float32([9, 6, 9, 6])).mean((1, 2))
    np.testing.assert_allclose(jax.jit(box_features)(maps, xyxy), expected, atol=1e-5)

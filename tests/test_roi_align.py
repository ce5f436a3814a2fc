import jax
import numpy as np
import pytest

from jaxdet.roi_align import roi_align

many = jax.jit(jax.vmap(roi_align, (None, 0, None, None)), static_argnums=(2, 3))
FEATURES = np.random.default_rng(0).normal(size=(9, 13, 4)).astype(np.float32)
AWKWARD = np.array([[4, 4, 4, 4], [50, 50, 60, 60], [-9, -9, -3, -3], [-5, -5, 30, 30], [6, 5, 2, 1]], np.float32)


@pytest.mark.parametrize(("bins", "samples"), [(7, 2), (1, 4), (3, 1)])
def test_equals_torchvision(bins, samples):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("torchvision.ops")
    corners = np.sort(np.random.default_rng(1).uniform(-3, 16, (200, 2, 2)), 1).reshape(-1, 4)
    boxes = np.vstack([corners, AWKWARD[:4]], dtype=np.float32)
    features = torch.from_numpy(FEATURES).permute(2, 0, 1)[None]
    expected = ops.roi_align(features, [torch.from_numpy(boxes)], bins, sampling_ratio=samples, aligned=True)
    np.testing.assert_allclose(many(FEATURES, boxes, bins, samples), expected.permute(0, 2, 3, 1), atol=2e-5)


def test_a_ramp_gives_the_centres_of_the_bins():
    ramp = np.stack(np.meshgrid(np.arange(13), np.arange(9)), -1).astype(np.float32) + 0.5
    centres = many(ramp, np.array([[2.0, 1, 10, 5]]), 2, 2)[0]
    np.testing.assert_allclose(centres, [[[4, 2], [8, 2]], [[4, 4], [8, 4]]], atol=1e-5)


def test_empty_reversed_and_outside_boxes_are_safe():
    pooled = many(FEATURES, AWKWARD, 7, 2)
    assert np.isfinite(pooled).all()
    assert not pooled[1:3].any()
    assert many(FEATURES, AWKWARD[:0], 7, 2).shape == (0, 7, 7, 4)


def test_lowers_for_accelerators():
    assert jax.export.export(many, platforms=["cuda", "tpu"])(FEATURES, AWKWARD, 7, 2).platforms == ("cuda", "tpu")

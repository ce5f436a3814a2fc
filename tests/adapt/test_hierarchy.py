from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from jaxdet.adapt import hierarchy, kernels
from jaxdet.adapt.batching import map_batches
from jaxdet.adapt.hog import hog
from jaxdet.adapt.learning import level_settings
from jaxdet.adapt.settings import LevelSettings
from jaxdet.adapt.training import Batch, compiled_train_step, init_training, train_step
from jaxdet.hardware import on_cpu

SMALL = LevelSettings(patch=(4, 4), filters=16, patches_per_image=8, learning_rate=0.05)


def oracle(maps, kernel, cells):
    patches = sliding_window_view(maps, kernel.shape[:2], axis=(1, 2))
    responses = np.einsum("nyxcij,ijcf->nyxf", patches, kernel)
    p = np.sqrt(np.square(responses).reshape(*responses.shape[:3], 4, -1).sum(3))
    pooled = [
        [p[:, 4 * y : 4 * y + 4, 4 * x : 4 * x + 4].max((1, 2)) for x in range(cells[1])] for y in range(cells[0])
    ]
    return np.transpose(pooled, (2, 0, 1, 3))


def spectral(maps, kernel):
    return kernels.spectral(maps, kernels.spectrum(kernel, *maps.shape[1:3]), kernel.shape[:2])


@pytest.mark.parametrize("layout", [kernels.batched, kernels.crop_by_crop, spectral])
@pytest.mark.parametrize(("size", "cells"), [((30, 14), (6, 2)), ((24, 17), (4, 3)), ((8, 8), (1, 1))])
def test_every_layout_equals_the_definition(layout, size, cells):
    rng = np.random.default_rng(0)
    maps, kernel = rng.normal(size=(2, *size, 3)).astype("f"), rng.normal(size=(8, 8, 3, 8)).astype("f")
    with jax.default_matmul_precision("highest"):
        np.testing.assert_allclose(jax.jit(layout)(maps, kernel), oracle(maps, kernel, cells), rtol=1e-3)


@pytest.mark.skipif(not on_cpu(), reason="bytes are multiplied only on a CPU")
def test_bytes_are_close_to_the_definition():
    rng = np.random.default_rng(0)
    crops, kernel = rng.integers(0, 256, (2, 32, 16, 3), np.uint8), rng.normal(size=(8, 8, 3, 8)).astype("f")
    mean = np.array([120.5, 100, 90], "f")
    pooled = kernels.in_bytes(jnp.asarray(crops), kernels.byte_kernel(kernel, mean), (8, 8))
    np.testing.assert_allclose(pooled, oracle(crops - mean, kernel, (6, 2)), rtol=0.03)


def test_the_papers_sizes_and_the_platforms_layout():
    maps = np.random.default_rng(0).integers(0, 256, (2, 128, 64, 3), np.uint8)
    outputs = []
    for depth, shape in enumerate([(30, 14, 100), (6, 2, 100), (1, 1, 100)]):
        settings = level_settings(LevelSettings(), depth, maps.shape[1:3])
        level = hierarchy.finish_level(init_training(maps, jax.random.key(0), settings), settings.patch, maps)
        reference = kernels.batched(maps - np.asarray(level.mean), level.kernel.astype(jnp.float32))
        maps = np.asarray(hierarchy.apply_level(level, maps))
        assert maps.shape[1:] == shape
        assert np.linalg.norm(maps - reference) < 0.02 * np.linalg.norm(reference)
        outputs.append(maps)
    assert hierarchy.join_levels(outputs).shape == (2, 42_000 + 1_200 + 100)


def stripes(seed=0):
    """Objects have upright stripes, and the rest level ones."""
    rng = np.random.default_rng(seed)
    upright = np.broadcast_to(rng.normal(size=(8, 1, 12, 3)), (8, 12, 12, 3))
    maps = np.concatenate([upright, upright.swapaxes(1, 2)]).astype("f")
    return Batch(maps, np.repeat(np.array([1, 0], np.int32), 8))


def test_training_lowers_both_losses_and_compiles_once():
    batch, key = stripes(), jax.random.key(0)
    state, first = compiled_train_step(init_training(batch.maps, key, SMALL), batch, key, SMALL)
    compiled = compiled_train_step._cache_size()
    for _ in range(150):
        state, last = compiled_train_step(state, batch, key, SMALL)
    assert compiled_train_step._cache_size() == compiled
    assert last["generative"] < 0.7 * first["generative"] and last["discriminative"] < 0.2 * first["discriminative"]


def test_the_step_composes_under_vmap_and_scan():
    batch, keys = stripes(), jax.random.split(jax.random.key(0), 2)
    states = jax.vmap(partial(init_training, batch.maps, settings=SMALL))(keys)

    def three_steps(state, key):
        return jax.lax.scan(lambda state, _: train_step(state, batch, key, SMALL), state, length=3)

    _, together = jax.jit(jax.vmap(three_steps))(states, keys)
    state = jax.tree.map(lambda leaf: leaf[1], states)
    for expected in together["loss"][1]:
        state, metrics = compiled_train_step(state, batch, keys[1], SMALL)
        np.testing.assert_allclose(metrics["loss"], expected, rtol=1e-2)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_accelerators_get_one_batched_convolution(platform, as_if_on_a_gpu):
    batch, key = stripes(), jax.random.key(0)
    state = init_training(batch.maps, key, SMALL)
    level = hierarchy.finish_level(state, SMALL.patch, batch.maps)
    export = partial(jax.export.export, platforms=[platform])
    module = export(jax.jit(lambda maps: hierarchy.apply_level.__wrapped__(level, maps)))(batch.maps).mlir_module()
    assert module.count("stablehlo.convolution") == 1 and "stablehlo.while" not in module
    assert export(jax.jit(lambda: train_step(state, batch, key, SMALL)[1]))().platforms == (platform,)

    def describe(maps):
        pooled = hierarchy.pooled_maps([level], maps)
        return hierarchy.join_levels(pooled), hierarchy.classifier_margins([level], pooled)

    for kernel, given in ((describe, batch.maps), (hog, np.zeros((2, 16, 16, 3), np.uint8))):
        assert export(jax.jit(kernel))(given).platforms == (platform,)


def test_hog_finds_an_edges_orientation():
    crops = np.zeros((3, 128, 64, 3), np.uint8)
    crops[0, :, 30:] = crops[1, 60:] = 200
    features = np.asarray(hog(crops))
    by_orientation = features.reshape(3, 4, 9, -1).sum((1, 3))
    assert features.shape == (3, 3780) and by_orientation[0].argmax() == 0 and by_orientation[1].argmax() in (4, 5)
    assert not features[2].any()


@pytest.mark.parametrize("count", [1, 16, 300])
def test_batches_have_one_shape_and_keep_their_order(count):
    shapes = set()
    doubled = map_batches(lambda batch: shapes.add(batch.shape) or 2 * batch, np.arange(count))
    assert len(shapes) == 1 and doubled.tolist() == list(range(0, 2 * count, 2))

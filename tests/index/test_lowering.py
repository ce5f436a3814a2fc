"""The kernels of indexing lower for accelerators. Those of the models and of adaptation are tested beside them."""

from functools import partial

import jax
import numpy as np
import pytest
from tiny_models import pictures, write_detr, write_siglip

from jaxdet import svm
from jaxdet.index import describing, features
from jaxdet.index.scoring import RIVALS, RIVALS_A_SCORE, Scorer, score_block
from jaxdet.models.detector import detr_candidates
from jaxdet.models.detr import load_detr
from jaxdet.models.siglip import load_image_tower


def floats(*shape):
    return np.ones(shape, np.float32)


def assert_lowers(function, *arguments):
    exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
    assert exported.platforms == ("cuda", "tpu") and "callback" not in exported.mlir_module()


@pytest.mark.parametrize("examples", [4, 16], ids=["dual", "primal"])
def test_svm(examples):
    def fit_and_score(x, y):
        return svm.decision(svm.fit_svm(x, y, balanced=True), x)

    assert_lowers(fit_and_score, floats(examples, 8), floats(2, examples))


def test_scoring():
    widths = {features.IMAGE: 8, features.REGIONS: 8 * features.REGIONS_A_SHOT, features.CLASSES: 3}
    block = {column: features.to_device(column, np.ones((5, width), np.int8)) for column, width in widths.items()}
    match = {features.IMAGE: floats(2, 8), features.REGIONS: floats(2, 8), features.CLASSES: floats(2, 3)}
    scorer = Scorer(floats(2), {features.IMAGE: floats(2, 8)}, match | {RIVALS: floats(2, 8 * RIVALS_A_SCORE)})
    assert_lowers(partial(score_block, scorer, block))
    assert_lowers(features._inverse_lengths, np.ones((4, 8), np.int8))


def test_describing(tmp_path, as_if_on_a_gpu):
    detr, tower = load_detr(write_detr(tmp_path / "detr")), load_image_tower(write_siglip(tmp_path / "siglip"))
    images = pictures(2, 32, 32)
    assert_lowers(partial(describing._detect, detr), images)
    assert_lowers(partial(detr_candidates, detr), images)
    assert_lowers(lambda x, masks: tower.pool(tower(x).tokens, masks), images, floats(2, 3, 4, 4))
    assert_lowers(describing._pool_boxes, floats(2, 5, 8), floats(2, 5, 4), np.ones((2, 5), bool), floats(2))

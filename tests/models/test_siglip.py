import jax
import numpy as np
import pytest
from tiny_models import pictures, write_siglip

from jaxdet.models.siglip import ImageTower, load_image_tower
from jaxdet.models.siglip_text import load_text_embedder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_siglip(tmp_path_factory.mktemp("siglip"))


def test_masking_tokens_equals_leaving_them_out_and_an_empty_mask_is_the_whole_image(folder):
    tower, pool = load_image_tower(folder, dtype="float32"), jax.jit(ImageTower.pool)
    whole = jax.jit(ImageTower.__call__)(tower, pictures(1, 32, 32))
    masks = np.zeros((1, 2, 4, 4), bool)
    masks[0, 0, 1:3, :3] = True
    part, empty = pool(tower, whole.tokens, masks)[0]
    np.testing.assert_allclose(part, pool(tower, whole.tokens[:, 1:3, :3], np.ones((1, 1, 2, 3)))[0, 0], atol=1e-5)
    np.testing.assert_allclose(empty, whole.embedding[0], atol=1e-4)


def test_other_sizes_get_a_token_for_each_whole_patch(folder):
    output = jax.jit(ImageTower.__call__)(load_image_tower(folder), pictures(2, 16, 45))
    assert output.tokens.shape == (2, 2, 5, 32)
    np.testing.assert_allclose(np.linalg.norm(output.embedding, axis=1), 1, atol=1e-5)


def test_text_is_lowered_cut_and_padded(folder):
    embed = load_text_embedder(folder)
    assert embed.tokenise("A RED car").tolist() == [3, 4, 5, 1, 0, 0, 0, 0]
    assert embed.tokenise("dog " * 50).tolist() == [6] * 7 + [1]
    assert embed([]).shape == (0, 32)

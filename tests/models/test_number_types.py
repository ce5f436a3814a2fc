"""The fast layouts and narrow types give what plain float32 gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny_models import pictures, write_detr, write_resnet, write_siglip

from jaxdet import hardware
from jaxdet.errors import JaxdetError
from jaxdet.models import int8
from jaxdet.models.convolution import NativeConvolution, ProductConvolution
from jaxdet.models.detr import load_detr
from jaxdet.models.maps import ScaledMap, max_pool
from jaxdet.models.resnet import load_resnet
from jaxdet.models.siglip import load_image_tower
from jaxdet.models.siglip_text import TextTower, open_tower

pytestmark = pytest.mark.skipif(not hardware.on_cpu(), reason="compares the layouts for a CPU")
call = jax.jit(lambda model, x: model(x))


def relative_error(ours, expected):
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


def test_the_byte_product_is_exact_at_the_extremes():
    random = np.random.default_rng(0)
    rows, weight = random.choice([0, 1, 128, 255], (9, 4608)), random.choice([-127, -1, 127], (17, 4608))
    rows[0], weight[0] = 255, 127
    np.testing.assert_array_equal(int8.byte_product(rows.astype(np.uint8), weight.astype(np.int8)), rows @ weight.T)


def test_rounded_rows_are_within_half_a_step_and_keep_zero():
    x = np.random.default_rng(0).normal(size=(5, 40)).astype(np.float32)
    x[1], x[2], x[3], x[4, :20] = np.abs(x[1]) + 5, -np.abs(x[2]), 0, 0
    values, step, zero = jax.jit(int8.round_rows)(x)
    restored = (values - zero) * step
    assert (np.abs(restored - x) <= 0.501 * step).all()
    assert (restored[x == 0] == 0).all()


@pytest.mark.parametrize(
    ("out", "size", "stride", "dilation"),
    [(8, 1, 1, 1), (8, 1, 2, 1), (8, 3, 1, 1), (8, 3, 2, 1), (8, 3, 1, 2), (256, 3, 1, 2)],
)
def test_products_equal_convolution(out, size, stride, dilation):
    random = np.random.default_rng(0)
    kernel, bias = random.normal(size=(out, size, size, 6)).astype(np.float32), np.ones(out, np.float32)
    x = ScaledMap(random.normal(size=(2, 7, 10, 6)).astype(np.float32))
    ours, expected = (
        call(kind(kernel, bias, np.float32, stride, dilation), x) for kind in (ProductConvolution, NativeConvolution)
    )
    np.testing.assert_allclose(ours.widen(), expected.widen(), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 2), (6, 7)])
def test_max_pool_equals_reduce_window(shape):
    x = np.random.default_rng(0).normal(-5, size=(2, *shape, 3)).astype(np.float32)
    padding = ((0, 0), (1, 1), (1, 1), (0, 0))
    expected = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding)
    np.testing.assert_array_equal(jax.jit(max_pool)(ScaledMap(x)).values, expected)


@pytest.mark.parametrize(
    ("write", "load", "field", "size"),
    [
        (write_resnet, load_resnet, "maps", (133, 146)),
        (write_detr, load_detr, "logits", (64, 96)),
        (write_siglip, load_image_tower, "tokens", (32, 32)),
    ],
)
def test_narrow_types_stay_near_float32_whatever_else_is_in_the_batch(write, load, field, size, tmp_path):
    images, folder = pictures(3, *size), write(tmp_path)
    images[2] = 0

    def output(model, images):
        return np.hstack([np.reshape(part, (3, -1)) for part in jax.tree.leaves(getattr(call(model, images), field))])

    expected = output(load(folder, dtype="float32"), images)
    for dtype, tolerance in (("bfloat16", 0.02), ("int8", 0.06)):
        model = load(folder, dtype=dtype)
        ours = output(model, images)
        assert max(map(relative_error, ours, expected)) < tolerance
        np.testing.assert_allclose(output(model, images[[0, 0, 0]])[0], ours[0], atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "floats", "fastest"),
    [
        ("avx2", "float32", "float32"),
        ("avx512_vnni", "float32", "int8"),
        ("avx512_vnni avx512_bf16", "bfloat16", "int8"),
    ],
)
def test_a_type_is_chosen_only_where_it_is_native(flags, floats, fastest, monkeypatch):
    monkeypatch.setattr(hardware, "_cpu_flags", lambda: frozenset(flags.split()))
    assert (hardware.compute_dtype().name, hardware.fastest_dtype().name) == (floats, fastest)


def test_the_accelerator_layout_gives_the_same_result(tmp_path, request):
    folder, images = write_detr(tmp_path), pictures(1, 64, 96)
    expected = call(load_detr(folder, dtype="float32"), images).logits
    request.getfixturevalue("as_if_on_a_gpu")
    assert relative_error(call(load_detr(folder), images).logits, expected) < 0.03
    with pytest.raises(JaxdetError, match="CPUs only"):
        load_detr(folder, dtype="int8")


def test_fused_attention_gets_its_heads_in_the_right_layout(tmp_path, monkeypatch, as_if_on_a_gpu):
    attend, calls = jax.nn.dot_product_attention, []

    def without_cudnn(*arguments, implementation, **options):
        calls.append(implementation)
        return attend(*arguments, **options)

    tower, images = load_image_tower(write_siglip(tmp_path)), pictures(2, 32, 32)
    expected = call(tower, images).tokens
    jax.clear_caches()
    monkeypatch.setattr("jaxdet.models.layers.has_fused_attention", lambda: True)
    monkeypatch.setattr(jax.nn, "dot_product_attention", without_cudnn)
    assert relative_error(call(tower, images).tokens, expected) < 0.02 and set(calls) == {"cudnn"}


def test_models_lower_for_accelerators_without_the_layouts_for_a_cpu(tmp_path, as_if_on_a_gpu):
    siglip, images = write_siglip(tmp_path / "siglip"), pictures(2, 32, 32)
    text = TextTower(*open_tower(siglip, "text", "bfloat16"))
    cases = [
        (load_detr(write_detr(tmp_path / "detr")), images),
        (load_image_tower(siglip), images),
        (text, np.zeros((2, 8, 32), np.float32)),
    ]
    for model, x in cases:
        code = jax.export.export(jax.jit(model.__call__), platforms=["cuda", "tpu"])(x).mlir_module()
        assert "bf16" in code
        assert not any(word in code for word in ("stablehlo.while", "inlineable", "xi8>"))

import os
import subprocess
import sys
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest

from jaxdet.models.batching import Batched


def weighted(model, batch):
    return {"sum": batch.sum((1, 2)) * model["gain"], "corner": batch[:, 0, 0]}


@pytest.mark.parametrize("length", [0, 1, 5, 75])
def test_one_result_an_image_in_order_whatever_the_shapes(length):
    images = [np.full((2, 3 + index // 40), index, np.uint8) for index in range(length)]
    results = list(Batched(weighted, {"gain": np.float32(2)})(images))
    assert [(result["corner"], result["sum"]) for result in results] == [(x[0, 0], 2 * x.sum()) for x in images]


def test_a_short_last_batch_and_a_second_model_do_not_compile_again():
    traces = []

    def traced(model, batch):
        traces.append(batch.shape)
        return batch * model

    for gain, length in ((1, 70), (2, 3)):
        assert list(Batched(traced, np.float32(gain))([np.ones(2, np.float32)] * length))[-1].tolist() == [gain] * 2
    assert len(traces) == 1


def test_an_endless_stream_is_read_only_a_little_ahead():
    numbers = count()
    results = Batched(weighted, {"gain": np.float32(1)}, batch_size=2)(np.full((1, 1), number) for number in numbers)
    assert [result["corner"] for result in islice(results, 100)] == list(range(100))
    assert next(numbers) < 150


ON_EIGHT_DEVICES = """
import sys
from pathlib import Path
import jax, numpy as np
from tiny_models import pictures, write_detr
from jaxdet.models.batching import Batched
from jaxdet.models.detr import load_detr

assert jax.local_device_count() == 8
images = pictures(11, 64, 64)
for dtype, tolerance in (("float32", 1e-4), ("int8", 3e-2)):
    model = load_detr(write_detr(Path(sys.argv[1])), dtype=dtype)
    run = Batched(lambda model, batch: model(batch).logits, model, batch_size=1)
    expected = jax.jit(lambda model, batch: model(batch).logits)(model, images)
    np.testing.assert_allclose(list(run(images)), expected, atol=tolerance)
    started = run._start(list(images), np.zeros((4, 8, 64, 64, 3), np.uint8))
    assert {shard.data.shape[1] for shard in started.addressable_shards} == {1}
"""


def test_eight_devices_share_an_uneven_batch_and_give_the_result_of_one(tmp_path):
    environment = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "8", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", ON_EIGHT_DEVICES, tmp_path], env=os.environ | environment, check=True)

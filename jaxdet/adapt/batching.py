"""Running a compiled function over any number of examples, in batches of one shape."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxdet.hardware import calls_at_once, on_cpu, shardings
from jaxdet.parallel import side_by_side

_CPU_CALLS = 8


def batch_size() -> int:
    return 16 if on_cpu() else 256


def map_batches(function: Callable[[Any], Any], examples: np.ndarray) -> Any:
    """`function` over the first axis of at least one example. The last batch is padded, so it compiles once."""
    size = batch_size()
    starts = range(0, len(examples), size)
    split, _ = shardings(size)
    outputs: list[np.ndarray] = []

    def run(start: int) -> Any:
        return jax.device_get(function(jax.device_put(pad_rows(examples[start : start + size], size), split)))

    for start, result in zip(starts, side_by_side(run, starts, calls_at_once(_CPU_CALLS)), strict=True):
        leaves, structure = jax.tree.flatten(result)
        outputs = outputs or [np.empty((len(examples), *leaf.shape[1:]), leaf.dtype) for leaf in leaves]
        for output, leaf in zip(outputs, leaves, strict=True):
            output[start : start + size] = leaf[: len(examples) - start]
    return jax.tree.unflatten(structure, outputs)


def pad_rows(rows: np.ndarray, length: int) -> np.ndarray:
    return np.pad(rows, [(0, length - len(rows))] + [(0, 0)] * (rows.ndim - 1)) if len(rows) < length else rows

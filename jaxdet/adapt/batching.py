"""Running a compiled function over any number of examples, in batches of one shape."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxdet.hardware import on_cpu, shardings

_MOST_THREADS = 8


def batch_size() -> int:
    return 16 if on_cpu() else 256


def map_batches(function: Callable[[Any], Any], examples: np.ndarray) -> Any:
    """`function` over the first axis of at least one example. The last batch is padded, so it compiles once.

    Batches run side by side. A core that has a batch to itself is up to twice as fast as one that shares each
    product with another core and must fetch half of it from that one's cache.
    """
    size = batch_size()
    starts = range(0, len(examples), size)
    split, _ = shardings(size)
    outputs: list[np.ndarray] = []

    def run(start: int) -> Any:
        return jax.device_get(function(jax.device_put(pad_rows(examples[start : start + size], size), split)))

    # Several devices must all take their calls in one order.
    pool = ThreadPoolExecutor(1 if split.num_devices > 1 else min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        for start, result in zip(starts, pool.map(run, starts), strict=True):
            leaves, structure = jax.tree.flatten(result)
            outputs = outputs or [np.empty((len(examples), *leaf.shape[1:]), leaf.dtype) for leaf in leaves]
            for output, leaf in zip(outputs, leaves, strict=True):
                output[start : start + size] = leaf[: len(examples) - start]
    finally:
        pool.shutdown(cancel_futures=True)
    return jax.tree.unflatten(structure, outputs)


def pad_rows(rows: np.ndarray, length: int) -> np.ndarray:
    return np.pad(rows, [(0, length - len(rows))] + [(0, 0)] * (rows.ndim - 1)) if len(rows) < length else rows

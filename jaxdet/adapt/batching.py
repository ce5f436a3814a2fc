"""Running a compiled function over any number of examples, in batches of one shape."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxdet.hardware import on_cpu


def batch_size() -> int:
    return 32 if on_cpu() else 256


def map_batches(function: Callable[[Any], Any], examples: np.ndarray) -> Any:
    """`function` over the first axis of at least one example. The last batch is padded, so it compiles once."""
    size, outputs = batch_size(), None
    for start in range(0, len(examples), size):
        batch = examples[start : start + size]
        leaves, structure = jax.tree.flatten(function(pad_rows(batch, size)))
        outputs = outputs or [np.empty((len(examples), *leaf.shape[1:]), leaf.dtype) for leaf in leaves]
        for output, leaf in zip(outputs, leaves, strict=True):
            output[start : start + size] = np.asarray(leaf)[: len(batch)]
    return jax.tree.unflatten(structure, outputs or [])


def pad_rows(rows: np.ndarray, length: int) -> np.ndarray:
    return np.pad(rows, [(0, length - len(rows))] + [(0, 0)] * (rows.ndim - 1)) if len(rows) < length else rows

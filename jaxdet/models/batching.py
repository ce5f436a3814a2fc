"""Running a model over a stream of images, in batches of one shape, on all local devices."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxdet.hardware import on_cpu

_ACCELERATOR_BATCH = 16


@partial(jax.jit, static_argnums=(0, 1))
def _apply(function: Callable[[Any, jax.Array], Any], structure: Any, leaves: list[jax.Array], batch: jax.Array) -> Any:
    return function(jax.tree.unflatten(structure, leaves), batch)


class Batched:
    """`function(model, batch)`, compiled, as a function from a stream of images to a stream of results.

    Each result is the function's output for one image, as NumPy arrays. Neighbours of one shape share a batch, which
    is padded to `batch_size` for each device, so there is one compilation a shape. `model` is any pytree, such as a
    tuple of models. Outputs that `function` does not return are neither computed nor copied.
    """

    def __init__(self, function: Callable[[Any, jax.Array], Any], model: Any, batch_size: int | None = None) -> None:
        mesh = Mesh(jax.local_devices(), ("batch",), axis_types=(AxisType.Auto,))
        self._sharding = NamedSharding(mesh, PartitionSpec("batch"))
        # One image at a time keeps a CPU's activations in its cache.
        self._size = mesh.size * (batch_size or (1 if on_cpu() else _ACCELERATOR_BATCH))
        # Flattened once: walking the modules on every call takes longer than a GPU needs for the batch.
        leaves, structure = jax.tree.flatten(model)
        self._run = partial(_apply, function, structure, jax.device_put(leaves, NamedSharding(mesh, PartitionSpec())))

    def __call__(self, images: Iterable[np.ndarray]) -> Iterator[Any]:
        running: deque[tuple[Any, int]] = deque()
        for _, alike in groupby(images, np.shape):
            while chunk := list(islice(alike, self._size)):  # noqa: B031
                batch = np.stack(chunk + chunk[-1:] * (self._size - len(chunk)))
                running.append((self._run(jax.device_put(batch, self._sharding)), len(chunk)))
                # The device works on this batch while the caller takes the last and makes the next.
                if len(running) > 1:
                    yield from _unstack(*running.popleft())
        while running:
            yield from _unstack(*running.popleft())


def _unstack(output: Any, count: int) -> Iterator[Any]:
    leaves, structure = jax.tree.flatten(jax.device_get(output))
    return (jax.tree.unflatten(structure, [leaf[row] for leaf in leaves]) for row in range(count))

"""Running a model over a stream of images, in batches of one shape, on all local devices."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from itertools import groupby, islice
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxdet.hardware import batch_mesh, calls_at_once, on_cpu
from jaxdet.parallel import side_by_side

# The most pixels and the most images in a batch. A CPU's activations should stay in its cache.
_CPU_BATCH, _ACCELERATOR_BATCH = (4 * 224 * 224, 4), (16 * 800_000, 64)
# On a CPU every call maps its scratch memory afresh, and for DETR that is 60 MB of page faults.
_CPU_BATCHES_A_CALL = 4
_CPU_CALLS = 2  # Each has scratch memory of its own.
_SHAPES_KEPT = 8

Function = Callable[[Any, jax.Array], Any]


@partial(jax.jit, static_argnums=(0, 1))
def _apply(function: Function, structure: Any, leaves: list[jax.Array], batches: jax.Array, filled: jax.Array) -> Any:
    """`function` on the first `filled` batches. The others give zeros, and take no time."""
    run = jax.jit(partial(function, jax.tree.unflatten(structure, leaves)))
    if len(batches) == 1:
        return jax.tree.map(lambda leaf: leaf[None], run(batches[0]))

    def fill(index: jax.Array, outputs: Any) -> Any:
        return jax.tree.map(lambda whole, part: whole.at[index].set(part), outputs, run(batches[index]))

    shapes = run.eval_shape(batches[0])
    empty = jax.tree.map(lambda leaf: jnp.zeros((len(batches), *leaf.shape), leaf.dtype), shapes)
    return jax.lax.fori_loop(0, filled, fill, empty)


class Batched:
    """`function(model, batch)`, compiled, as a function from a stream of images to a stream of results.

    Each result is the function's output for one image, as NumPy arrays. Neighbours of one shape share a batch, which
    is padded to `batch_size` for each device, so there is one compilation a shape. `model` is any pytree, such as a
    tuple of models. Outputs that `function` does not return are neither computed nor copied.
    """

    def __init__(self, function: Function, model: Any, batch_size: int | None = None) -> None:
        mesh = batch_mesh()
        self._sharding = NamedSharding(mesh, PartitionSpec(None, "batch"))
        self._devices, self._batch_size = mesh.size, batch_size
        self._batches = _CPU_BATCHES_A_CALL if on_cpu() else 1
        self._threads = calls_at_once(_CPU_CALLS)
        # Fresh memory takes longer to touch than a GPU needs for the batch.
        self._spare_buffers: Callable[..., list[np.ndarray]] = lru_cache(_SHAPES_KEPT)(lambda shape, dtype: [])
        # Flattened once: walking the modules on every call takes longer than a GPU needs for the batch.
        leaves, structure = jax.tree.flatten(model)
        self._run = partial(_apply, function, structure, jax.device_put(leaves, NamedSharding(mesh, PartitionSpec())))

    def __call__(self, images: Iterable[np.ndarray]) -> Iterator[Any]:
        for output, count in side_by_side(self._compute, self._chunks(images), self._threads):
            yield from _unstack(output, count)

    def _rows(self, image: tuple[int, ...]) -> int:
        return self._devices * (self._batch_size or _default_batch_size(image))

    def _chunks(self, images: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        for (shape, _), alike in groupby(images, lambda image: (image.shape, image.dtype)):
            while chunk := list(islice(alike, self._batches * self._rows(shape))):  # noqa: B031
                yield chunk

    def _compute(self, chunk: list[np.ndarray]) -> tuple[Any, int]:
        shape, dtype = chunk[0].shape, chunk[0].dtype
        spare = self._spare_buffers(shape, dtype)
        try:
            batches = spare.pop()
        except IndexError:
            batches = np.zeros((self._batches, self._rows(shape), *shape), dtype)
        output = jax.device_get(self._start(chunk, batches))
        spare.append(batches)
        return output, len(chunk)

    def _start(self, chunk: list[np.ndarray], batches: np.ndarray) -> Any:
        np.stack(chunk, out=batches.reshape(-1, *chunk[0].shape)[: len(chunk)])
        return self._run(jax.device_put(batches, self._sharding), np.int32(-(-len(chunk) // batches.shape[1])))


def _default_batch_size(shape: tuple[int, ...]) -> int:
    pixels, images = _CPU_BATCH if on_cpu() else _ACCELERATOR_BATCH
    return max(1, min(3 * pixels // math.prod(shape), images))


def _unstack(output: Any, count: int) -> Iterator[Any]:
    leaves, structure = jax.tree.flatten(output)
    for position in range(count):
        # Copied, so that a result which the caller keeps does not hold on to its whole batch.
        yield jax.tree.unflatten(structure, [leaf[divmod(position, leaf.shape[1])].copy() for leaf in leaves])

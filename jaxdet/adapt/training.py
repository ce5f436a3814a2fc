"""The stateless training step for one level of the hierarchy."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float, Int, Shaped

from jaxdet.adapt.losses import GROUP, hybrid_loss
from jaxdet.adapt.products import row_products
from jaxdet.adapt.settings import LevelSettings
from jaxdet.hardware import compute_dtype

PATCH_ENERGY = 100.0
"""The mean `‖x‖²` after whitening. It is the same at every level, so that one λ and one β serve them all."""
_WHITENING_PATCHES = 4096
_WHITENING_FLOOR = 0.01  # Of the mean variance: weaker directions are mostly noise, and are not amplified fully.
_WIDEST_WHITENING = 256


class LevelParams(NamedTuple):
    filters: Float[Array, "filters inputs"]
    classifier: Float[Array, "maps 2"]


class Whitening(NamedTuple):
    mean: Float[Array, " channels"]
    matrix: Float[Array, "block block"]
    """ZCA of a whole patch, or of each place in it where the patch is too wide for that."""


class TrainState(NamedTuple):
    params: LevelParams
    whitening: Whitening
    optimizer: optax.OptState
    step: Int[Array, ""]


class Batch(NamedTuple):
    maps: Shaped[Array | np.ndarray, "images height width channels"]
    labels: Int[Array | np.ndarray, " images"]
    """1 for the object and 0 for anything else."""


@partial(jax.jit, static_argnames="settings")
def init_training(
    maps: Float[Array, "images height width channels"], key: Array, settings: LevelSettings
) -> TrainState:
    """Random filters, and the whitening of patches like those of `maps`."""
    if settings.filters % GROUP:
        raise ValueError(f"expected a multiple of {GROUP} filters, got {settings.filters}")
    filter_key, patch_key = jax.random.split(key)
    inputs = settings.patch[0] * settings.patch[1] * maps.shape[-1]
    # Small, because no gradient ever removes the part of a filter that lies where the patches have no variance.
    filters = 0.1 * inputs**-0.5 * jax.random.normal(filter_key, (settings.filters, inputs))
    params = LevelParams(filters, jnp.zeros((settings.filters // GROUP, 2)))
    whitening = _fit_whitening(maps.astype(jnp.float32), patch_key, settings.patch, inputs)
    return TrainState(params, whitening, optax.scale_by_adam().init(params), jnp.zeros((), jnp.int32))


def train_step(
    state: TrainState, batch: Batch, key: Array, settings: LevelSettings
) -> tuple[TrainState, dict[str, Array]]:
    """One Adam step on eq. 7, over patches sampled from the batch.

    It is pure and not compiled: put it under your own `jit`, `vmap` or loop, with `settings` static. The step number
    is folded into the key, so one key serves a whole run.
    """
    dtype = compute_dtype()
    corners = patch_corners(jax.random.fold_in(key, state.step), batch.maps.shape, settings)
    patches = _whitened_patches(jnp.asarray(batch.maps), state.whitening, corners, settings.patch, dtype)

    def loss(params: LevelParams) -> tuple[Array, dict[str, Array]]:
        one_hot = jax.nn.one_hot(batch.labels, 2)
        total, terms = hybrid_loss(*params, patches, one_hot, settings.sparsity, settings.discrimination, dtype)
        return total.mean(), jax.tree.map(jnp.mean, {"loss": total, **terms})

    gradients, metrics = jax.grad(loss, has_aux=True)(state.params)
    directions, optimizer = optax.scale_by_adam().update(gradients, state.optimizer)
    params = optax.apply_updates(state.params, jax.tree.map(jnp.multiply, directions, step_sizes(state, settings)))
    return TrainState(params, state.whitening, optimizer, state.step + 1), metrics


# This schedule keeps level 2's scratch under 32 MB, past which a CPU maps it afresh on every call, at twice the time.
_FRUGAL = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
compiled_train_step = jax.jit(train_step, static_argnames="settings", donate_argnames="state", compiler_options=_FRUGAL)


def step_sizes(state: TrainState, settings: LevelSettings) -> tuple:
    """A filter has about unit length, so its entries, and the steps that suit them, shrink as it grows."""
    rate = -settings.learning_rate
    return LevelParams(rate / state.params.filters.shape[1] ** 0.5, rate)  # type: ignore[arg-type]


def patch_corners(key: Array, shape: tuple[int, ...], settings: LevelSettings) -> Int[Array, "images patches 2"]:
    places = (shape[1] - settings.patch[0] + 1, shape[2] - settings.patch[1] + 1)
    count = min(settings.patches_per_image, places[0] * places[1])
    return jax.random.randint(key, (shape[0], count, 2), 0, jnp.reshape(jnp.array(places), (1, 1, 2)))


def _patches(maps: Array, corners: Array, patch: tuple[int, int]) -> Float[Array, "images patches inputs"]:
    channels = maps.shape[-1]

    def cut(lines: Array, corner: Array) -> Array:
        return lax.dynamic_slice(lines, (corner[0], corner[1] * channels), (patch[0], patch[1] * channels)).ravel()

    # Copied as integers: XLA would move bfloat16 by way of float32.
    bits = maps.reshape(*maps.shape[:2], -1).view(f"uint{8 * maps.itemsize}")
    return jax.vmap(jax.vmap(cut, (None, 0)))(bits, corners).view(maps.dtype)


def _whitened_patches(
    maps: Array, whitening: Whitening, corners: Array, patch: tuple[int, int], dtype: DTypeLike
) -> Array:
    mean, matrix = whitening

    def whiten(blocks: Array) -> Array:
        centred = blocks.reshape(-1, len(matrix)) - jnp.tile(mean, len(matrix) // len(mean))[None]
        return row_products(centred, matrix, dtype).reshape(blocks.shape).astype(dtype)

    # Patches overlap, so where each place is whitened on its own it is cheaper to do that first.
    return (
        _patches(whiten(maps), corners, patch) if len(matrix) == len(mean) else whiten(_patches(maps, corners, patch))
    )


def _fit_whitening(maps: Array, key: Array, patch: tuple[int, int], inputs: int) -> Whitening:
    mean = maps.mean((0, 1, 2))
    if inputs <= _WIDEST_WHITENING:
        sampling = LevelSettings(patch, patches_per_image=-(-_WHITENING_PATCHES // len(maps)))
        blocks = _patches(maps, patch_corners(key, maps.shape, sampling), patch).reshape(-1, len(mean)) - mean[None]
        blocks = blocks.reshape(-1, inputs)
    else:
        blocks = maps.reshape(-1, len(mean)) - mean[None]
    variances, axes = jnp.linalg.eigh(jnp.matmul(blocks.T, blocks, precision="highest") / len(blocks))
    variances = variances.clip(0) + 1e-12
    gains = 1 / (variances + _WHITENING_FLOOR * variances.mean())
    gains *= PATCH_ENERGY / (inputs * (gains * variances).mean())
    return Whitening(mean, jnp.matmul(axes * jnp.sqrt(gains)[None], axes.T, precision="highest"))

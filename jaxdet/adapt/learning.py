"""Learning the hierarchy greedily, one level after another."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Float

from jaxdet.adapt.batching import map_batches
from jaxdet.adapt.crops import Crops
from jaxdet.adapt.hierarchy import Level, apply_level, classifier_margins, finish_level, join_levels, pooled_maps
from jaxdet.adapt.losses import GROUP
from jaxdet.adapt.outcome import Log
from jaxdet.adapt.settings import HierarchySettings, LevelSettings
from jaxdet.adapt.training import Batch, TrainState, compiled_train_step, init_training
from jaxdet.hardware import shardings

BATCH_IMAGES = 32


class Hierarchy(NamedTuple):
    """Three trained levels. Call it on crops to get their representation."""

    levels: tuple[Level, ...]
    states: tuple[TrainState, ...]

    def __call__(self, crops: Crops) -> Float[np.ndarray, "crops features"]:
        return self.with_margins(crops)[0]

    def with_margins(self, crops: Crops) -> tuple[Float[np.ndarray, "crops features"], Float[np.ndarray, "crops 3"]]:
        """The representation, and each level's score by its own weights `T`."""

        def describe(batch: Crops) -> tuple[jax.Array, jax.Array]:
            maps = pooled_maps(self.levels, batch)
            return join_levels(maps), classifier_margins(self.levels, maps)

        return map_batches(describe, crops)

    def first_filters(self) -> Float[np.ndarray, "filters height width 3"]:
        """The patch that each of level 1's filters stands for, with the strongest groups first and kept together."""
        state = self.states[0]
        patches = np.linalg.solve(state.whitening.matrix, state.params.filters.T).T
        groups = patches.reshape(GROUP, -1, patches.shape[1]).swapaxes(0, 1)
        strength = np.square(np.asarray(state.params.filters)).sum(1).reshape(GROUP, -1).sum(0)
        return groups[np.argsort(-strength)].reshape(-1, *self.levels[0].kernel.shape[:3])


def level_settings(shared: LevelSettings, depth: int, map_size: tuple[int, ...]) -> LevelSettings:
    """Level 2 samples fewer patches, since each is 33 times as large. Level 3's one patch is its whole input."""
    height, width = map_size if depth == 2 else map(min, shared.patch, map_size)
    return replace(shared, patch=(height, width), patches_per_image=max(1, shared.patches_per_image // 4**depth))


def learn_hierarchy(
    crops: Crops,
    is_object: Bool[np.ndarray, " crops"],
    previous: Hierarchy | None,
    rng: np.random.Generator,
    log: Log,
    settings: HierarchySettings = HierarchySettings(),
) -> Hierarchy:
    """Train each level on the pooled maps of the one below. `previous` is a warm start, and stays usable."""
    # Objects come first and the rest after them, so that every batch can be half and half.
    half = settings.training_crops // 2
    sides = [np.resize(rng.permutation(np.flatnonzero(side)), half) for side in (is_object, ~is_object)]
    maps = crops[np.concatenate(sides)]
    labels = np.repeat(np.array([1, 0], np.int32), BATCH_IMAGES // 2)
    key = jax.random.key(rng.integers(2**31))
    split, whole = shardings(BATCH_IMAGES)
    levels: list[Level] = []
    states = []
    for depth, steps in enumerate(settings.steps):
        if levels:
            maps = map_batches(partial(apply_level, levels[-1]), maps)
        level = level_settings(settings.level, depth, maps.shape[1:3])
        state = init_training(maps, key, level)
        if previous is not None:
            # The level below has changed, and the whitening must follow it.
            state = jax.tree.map(jnp.array, previous.states[depth])._replace(whitening=state.whitening)
            steps = max(1, round(steps * settings.warm_share))
        state, history = jax.device_put(state, whole), []
        for _ in range(steps):
            rows = rng.integers(half, size=BATCH_IMAGES) + half * (1 - labels)
            state, metrics = compiled_train_step(state, jax.device_put(Batch(maps[rows], labels), split), key, level)
            history.append(metrics)
        state, first, last = jax.device_get((state, history[0], history[-1]))
        losses = {name: float(value) for name, value in last.items()}
        log({"level": depth + 1, "steps": steps, "first_loss": float(first["loss"]), **losses})
        levels.append(finish_level(state, level.patch, maps))
        states.append(state)
    return Hierarchy(tuple(levels), tuple(states))

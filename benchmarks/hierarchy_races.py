"""The adaptation paper's kernels at the paper's sizes, on synthetic crops."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import Any

import hierarchy_torch as peer
import jax
import numpy as np
import torch
from harness import Contender, Race
from streams import STREAMS, in_streams

from jaxdet.adapt.batching import batch_size, map_batches
from jaxdet.adapt.crops import Footage, collect_crops
from jaxdet.adapt.hierarchy import apply_level, pooled_maps
from jaxdet.adapt.learning import BATCH_IMAGES, Hierarchy, learn_hierarchy, level_settings
from jaxdet.adapt.settings import HierarchySettings, LevelSettings
from jaxdet.adapt.training import Batch, compiled_train_step, init_training, patch_corners
from jaxdet.hardware import compute_dtype, on_cpu
from jaxdet.synthetic import street

CROPS = 128 if on_cpu() else 1024
PEER_BATCHES = (1, 4, 32) if on_cpu() else (256, 1024)
FASTEST = getattr(torch, compute_dtype().name)
PEER_TYPES = {"torch-eager": dict.fromkeys([FASTEST, torch.float32]), "torch-compile": [FASTEST]}


@cache
def _trained() -> tuple[np.ndarray, Hierarchy]:
    scene = street(frame_count=-(-CROPS // 6))
    crops = collect_crops(Footage.from_array(scene.frames), scene.truth[:CROPS], (128, 64))
    brief = HierarchySettings(steps=(20, 5, 5), training_crops=64)
    return crops, learn_hierarchy(crops, np.arange(CROPS) % 2 == 0, None, np.random.default_rng(0), dict, brief)


def _agree(ours: Any, theirs: Any) -> None:
    ours = np.asarray(ours)
    theirs = (torch.cat(theirs) if isinstance(theirs, list) else theirs).float().cpu().numpy()
    error = np.linalg.norm(ours - theirs) / np.linalg.norm(ours)
    if not error < 0.05:
        raise AssertionError(f"the outputs differ by {error:.1%}")


def _forward_race(depth: int) -> Race:
    crops, learned = _trained()
    levels = learned.levels[:depth]
    last = partial(apply_level, levels[0]) if depth == 1 else lambda batch: pooled_maps(levels, batch)[-1]
    if on_cpu():
        ours = partial(map_batches, last, crops)
    else:
        # On both sides the crops are already on the device, and the maps stay there.
        batches = list(jax.device_put(crops).reshape(-1, batch_size(), *crops.shape[1:]))
        ours = lambda: jax.numpy.concatenate(list(map(last, batches)))  # noqa: E731

    def peers() -> Iterator[Contender]:
        pixels = torch.tensor(crops).to(peer.DEVICE)
        for name, types in PEER_TYPES.items():
            for dtype in types:
                forward = peer.forward(levels, dtype)
                forward = torch.compile(forward, dynamic=False) if name == "torch-compile" else forward
                # Compiled code is tied to its number of threads.
                for size, streams in product(PEER_BATCHES, STREAMS if name == "torch-eager" else [1]):

                    def run(forward: Any = forward, size: int = size, streams: int = streams) -> Any:
                        return peer.finished(list(in_streams(forward, pixels.split(size), streams)))

                    yield Contender(name, f"{dtype}, batch {size}, {streams} at once", run, CROPS)

    types = "int8 at level 1" if levels[0].in_bytes else compute_dtype().name
    return Race(Contender("jaxdet", f"{types}, batch {batch_size()}", ours, CROPS), peers(), _agree)


def level1() -> Race:
    return _forward_race(1)


def hierarchy() -> Race:
    return _forward_race(3)


def train_step() -> Race:
    """One step of each of the three levels."""
    crops, learned = _trained()
    key, labels = jax.random.key(0), np.arange(BATCH_IMAGES, dtype=np.int32) % 2
    inputs = [crops[:BATCH_IMAGES], *pooled_maps(learned.levels, crops[:BATCH_IMAGES])[:2]]
    batches = jax.device_put([Batch(maps, labels) for maps in inputs])
    settings = [level_settings(LevelSettings(), depth, maps.shape[1:3]) for depth, maps in enumerate(inputs)]

    def fresh() -> list:
        return [init_training(maps, key, level) for maps, level in zip(inputs, settings, strict=True)]

    states = fresh()

    def ours() -> list:
        steps = [compiled_train_step(s, b, key, level) for s, b, level in zip(states, batches, settings, strict=True)]
        states[:] = jax.block_until_ready([state for state, _ in steps])
        return [metrics["loss"] for _, metrics in steps]

    def peers() -> Iterator[Contender]:
        first = jax.random.fold_in(key, 0)
        corners = [patch_corners(first, maps.shape, level) for maps, level in zip(inputs, settings, strict=True)]
        for name, types in PEER_TYPES.items():
            for dtype in types:
                build = partial(peer.trainer, dtype=dtype, compiled=name == "torch-compile")
                steps = list(map(build, fresh(), batches, corners, settings))
                yield Contender(name, str(dtype), lambda steps=steps: peer.finished(torch.stack([s() for s in steps])))

    return Race(Contender("jaxdet", compute_dtype().name, ours), peers(), _agree)

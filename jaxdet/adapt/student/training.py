"""The student's loss and its stateless training step."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Bool, Float, Int, UInt8

from jaxdet.adapt.student.network import OBJECT_SIZE, STRIDE, Cells, Network, cell_centres

_LEARNING_RATE = 0.02
_BLIND_SHARE = 0.2
"""Of the windows that are shown without the background, so that an object which never moves is still an object."""
_COLOUR_JITTER = 0.2
_DISCOVERY_LOGIT = -0.7
_CENTRE_REACH = 0.22  # Of a side.


class Windows(NamedTuple):
    """Squares cut from the video, with their boxes padded to one number."""

    pixels: UInt8[Array, "windows side side 3"]
    background: UInt8[Array, "windows side side 3"]
    xyxy: Float[Array, "windows boxes 4"]
    label: Int[Array, "windows boxes"]
    """The position of the box's class, or −1 for padding."""
    sure: Bool[Array, "windows boxes"]
    """A box that is not sure is neither taught as an object nor as background."""


class StudentState(NamedTuple):
    params: Any
    optimizer: optax.OptState
    step: Int[Array, ""]


def _optimizer(steps: Int[Array, ""] | int) -> optax.GradientTransformation:
    """Muon for the inner kernels, which it trains in far fewer steps than Adam, and Adam for the rest."""

    def dimensions(path: tuple, leaf: Array) -> optax.contrib.MuonDimensionNumbers | None:
        inner = leaf.ndim > 1 and "head" not in jax.tree_util.keystr(path)
        return optax.contrib.MuonDimensionNumbers(tuple(range(leaf.ndim - 1)), leaf.ndim - 1) if inner else None

    return optax.contrib.muon(
        lambda step: _LEARNING_RATE * jnp.minimum((step + 1) / 20, 1 - step / steps),
        beta=0.9,
        ns_steps=4,
        weight_decay=0.02,
        muon_weight_dimension_numbers=lambda params: jax.tree.map_with_path(dimensions, params),
    )


def init_student(network: Network, key: Array) -> StudentState:
    params = network.init(key, *jnp.zeros((2, 1, STRIDE, STRIDE, 3)))["params"]
    return StudentState(params, _optimizer(1).init(params), jnp.zeros((), jnp.int32))


def student_step(
    state: StudentState, batch: Windows, key: Array, network: Network, steps: Int[Array, ""] | int
) -> tuple[StudentState, dict[str, Array]]:
    """One step of a run of `steps`. Pure and not compiled, like `jaxdet.adapt.training.train_step`."""
    keys = jax.random.split(jax.random.fold_in(key, state.step), len(batch.pixels))
    inputs = jax.vmap(_augmented_inputs)(batch.pixels, batch.background, keys)

    def loss(params: Any) -> tuple[Array, dict[str, Array]]:
        cells: Any = network.apply({"params": params}, *inputs)
        centres, boxes, objects = map(jnp.sum, jax.vmap(window_losses)(cells, batch.xyxy, batch.label, batch.sure))
        terms = {"centres": centres / (objects + 1), "boxes": boxes / (objects + 1)}
        return sum(terms.values()), terms  # type: ignore[return-value]

    (total, terms), gradients = jax.value_and_grad(loss, has_aux=True)(state.params)
    updates, optimizer = _optimizer(steps).update(gradients, state.optimizer, state.params)
    return StudentState(optax.apply_updates(state.params, updates), optimizer, state.step + 1), {"loss": total, **terms}


def _augmented_inputs(pixels: Array, background: Array, key: Array) -> tuple[Array, Array]:
    blind_key, gain_key, tint_key = jax.random.split(key, 3)
    background = jnp.where(jax.random.bernoulli(blind_key, _BLIND_SHARE), pixels, background)
    gain = jnp.exp(_COLOUR_JITTER * (jax.random.normal(gain_key) + 0.3 * jax.random.normal(tint_key, (1, 1, 3))))
    return pixels * gain, background * gain


def window_losses(
    cells: Cells, xyxy: Float[Array, "boxes 4"], label: Int[Array, " boxes"], sure: Bool[Array, " boxes"]
) -> tuple[Array, Array, Array]:
    """One window's loss for centres (quality focal loss, Li et al. 2020), its L1 loss for boxes, and their weight."""
    sides = (xyxy[:, 2:] - xyxy[:, :2]).clip(1e-3)[None, None]
    way = (xyxy[None, None, :, :2] + sides / 2) - cell_centres(*cells.logits.shape[:2])[:, :, None]
    distance = jnp.square(way / jnp.maximum(_CENTRE_REACH * sides, 0.7 * STRIDE)).sum(-1)
    octaves_off = jnp.abs(jnp.log2(sides.prod(-1) / OBJECT_SIZE**2)) / 2
    nearness = (1.4 * jnp.exp(-distance)).clip(max=1) * (label >= 0)[None, None]
    heat = nearness * ((1.1 - octaves_off) / 0.5).clip(0, 1) * sure[None, None]
    of_class = jax.nn.one_hot(label, cells.logits.shape[-1])[None, None]
    target = (heat[..., None] * of_class).max(2)
    doubtful = (((nearness > 0.05) & (octaves_off < 1.1) & ~sure[None, None])[..., None] * of_class).max(2)
    # An object that the teacher missed for long would be learned as background, unless the student may disagree.
    discovered = (cells.logits > _DISCOVERY_LOGIT) & (nearness.max(-1, keepdims=True) < 0.05)
    doubtful = jnp.maximum(doubtful, discovered)
    focus = jnp.square(jax.nn.sigmoid(cells.logits) - target) * jnp.where(target > 0.3, 1, 1 - doubtful)
    centres = focus * optax.sigmoid_binary_cross_entropy(cells.logits, target)

    owner, weight = jax.nn.one_hot(heat.argmax(-1), len(label))[..., None], heat.max(-1)
    shape = jnp.concatenate([way / OBJECT_SIZE, jnp.broadcast_to(jnp.log(sides / OBJECT_SIZE), way.shape)], -1)
    boxes = weight * jnp.abs(cells.shape - (owner * shape).sum(2)).sum(-1)
    return centres.sum(), 0.5 * boxes.sum(), weight.sum()

"""Many linear SVMs over the same examples, solved at once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import ArrayLike, Float

_MAX_NEWTON_STEPS = 60
_MAX_CONJUGATE_STEPS = 100
_LINE_SEARCH_STEPS = 6
_RESIDUAL_SHARE = 0.1  # A Newton system need not be solved further while the support vectors still change.
_TINY = 1e-30

_matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


class LinearSvm(NamedTuple):
    weights: Float[Array, "problems features"]
    bias: Float[Array, " problems"]


class _Space(NamedTuple):
    """Coordinates for a classifier: its weights, or one coefficient an example."""

    outputs: Callable[[Array], Array]
    transposed: Callable[[Array], Array]
    inner: Callable[[Array, Array], Array]
    """`sum(a * inner(b, outputs(b)))` is the inner product of the weights that `a` and `b` stand for."""


@partial(jax.jit, static_argnames="balanced")
def fit_svm(
    features: Float[ArrayLike, "examples features"],
    labels: Float[ArrayLike, "problems examples"],
    weights: Float[ArrayLike, "problems examples"] | float = 1.0,
    *,
    c: Float[ArrayLike, " problems"] | float = 1.0,
    balanced: bool = False,
    tolerance: float = 2e-5,
) -> LinearSvm:
    """Minimise `(‖w‖² + b²) / 2 + c Σ weight · max(0, 1 − label · (w·x + b))²`, as scikit-learn's `LinearSVC` does.

    Labels are ±1, and a weight of 0 leaves an example out of a problem. `balanced` gives both classes the same total
    weight. The method is the finite Newton method (Keerthi and DeCoste, 2005) with conjugate gradients, stopped when
    the gradient has fallen to `tolerance` times its first length.
    """
    x = jnp.asarray(features, jnp.float32)
    y = jnp.asarray(labels, jnp.float32)
    if y.ndim != 2 or y.shape[1] != len(x):
        raise ValueError(f"expected labels of shape (problems, {len(x)}), got {y.shape}")
    costs = jnp.broadcast_to(jnp.asarray(weights, jnp.float32), y.shape)
    if balanced:
        costs = _balance(costs, y)
    costs *= jnp.reshape(jnp.asarray(c), (-1, 1))

    if x.shape[0] < x.shape[1]:
        gram = _matmul(x, x.T) + 1
        space = _Space(lambda a: _matmul(a, gram), lambda r: r, lambda _, outputs: outputs)
        coefficients = _minimise(space, y, costs, tolerance)
        return LinearSvm(_matmul(coefficients, x), coefficients.sum(1))
    space = _Space(
        lambda w: decision(LinearSvm(w[:, :-1], w[:, -1]), x),
        lambda r: jnp.concatenate([_matmul(r, x), r.sum(1, keepdims=True)], axis=1),
        lambda w, _: w,
    )
    solution = _minimise(space, y, costs, tolerance)
    return LinearSvm(solution[:, :-1], solution[:, -1])


@jax.jit
def decision(svm: LinearSvm, features: Float[ArrayLike, "examples features"]) -> Float[Array, "problems examples"]:
    return _matmul(svm.weights, jnp.asarray(features, jnp.float32).T) + svm.bias[:, None]


def _balance(weights: Array, labels: Array) -> Array:
    total = weights.sum(1, keepdims=True)
    positive = _dot(weights, labels > 0)
    return weights * total / (2 * jnp.maximum(jnp.where(labels > 0, positive, total - positive), 1e-12))


def _dot(a: Array, b: Array) -> Array:
    return (a * b).sum(1, keepdims=True)


def _minimise(space: _Space, labels: Array, costs: Array, tolerance: float) -> Array:
    def curvature_at(outputs: Array) -> Array:
        return jnp.where(labels * outputs < 1, 2 * costs, 0)

    def gradient_at(point: Array, outputs: Array) -> tuple[Array, Array, Array]:
        gradient = point + space.transposed(curvature_at(outputs) * (outputs - labels))
        gradient_outputs = space.outputs(gradient)
        return gradient, gradient_outputs, _dot(gradient, space.inner(gradient, gradient_outputs))

    def newton_step(state: tuple) -> tuple:
        count, point, outputs, (gradient, gradient_outputs, length) = state
        step, step_outputs = _conjugate_gradients(
            space, curvature_at(outputs), -gradient, -gradient_outputs, jnp.maximum(_RESIDUAL_SHARE**2 * length, goal)
        )
        metric = space.inner(step, step_outputs)
        along, norm = _dot(point, metric), _dot(step, metric)

        def refine(_: int, size: Array) -> Array:
            moved = outputs + size * step_outputs
            pull = curvature_at(moved) * step_outputs
            slope = along + size * norm + _dot(pull, moved - labels)
            return size - slope / jnp.maximum(norm + _dot(pull, step_outputs), _TINY)

        size = lax.fori_loop(0, _LINE_SEARCH_STEPS, refine, jnp.ones_like(norm))
        point, outputs = point + size * step, outputs + size * step_outputs
        return count + 1, point, outputs, gradient_at(point, outputs)

    origin, zeros = jnp.zeros_like(space.transposed(labels)), jnp.zeros_like(labels)
    first = gradient_at(origin, zeros)
    goal = tolerance**2 * first[2]
    return lax.while_loop(
        lambda state: (state[0] < _MAX_NEWTON_STEPS) & (state[3][2] > goal).any(),
        newton_step,
        (0, origin, zeros, first),
    )[1]


def _conjugate_gradients(
    space: _Space, curvature: Array, target: Array, target_outputs: Array, goal: Array
) -> tuple[Array, Array]:
    """Solve `(I + Xᵀ curvature X) step = target` until the squared residual is under `goal`."""

    def iterate(state: tuple) -> tuple:
        count, step, step_outputs, residual, direction, direction_outputs, length = state
        bent = direction + space.transposed(curvature * direction_outputs)
        stiffness = _dot(bent, space.inner(direction, direction_outputs))
        running = (length > goal) & (stiffness > 0)
        size = jnp.where(running, length / jnp.maximum(stiffness, _TINY), 0)
        residual -= size * bent
        residual_outputs = space.outputs(residual)
        new_length = jnp.where(running, _dot(residual, space.inner(residual, residual_outputs)), 0)
        momentum = new_length / jnp.maximum(length, _TINY)
        return (
            count + 1,
            step + size * direction,
            step_outputs + size * direction_outputs,
            residual,
            residual + momentum * direction,
            residual_outputs + momentum * direction_outputs,
            new_length,
        )

    length = _dot(target, space.inner(target, target_outputs))
    start = (0, jnp.zeros_like(target), jnp.zeros_like(target_outputs), target, target, target_outputs, length)
    return lax.while_loop(lambda s: (s[0] < _MAX_CONJUGATE_STEPS) & (s[-1] > goal).any(), iterate, start)[1:3]

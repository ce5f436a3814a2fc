"""The layers of a transformer, shared by DETR and SigLIP. Products round their inputs; all sums are float32."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxdet.hardware import has_fused_attention, on_cpu
from jaxdet.models import int8
from jaxdet.models.checkpoint import Weights

_FUSED_HEAD_WIDTHS = range(8, 129, 8)


def precision(dtype: DTypeLike) -> jax.lax.Precision | None:
    """A GPU would otherwise round float32 to TF32."""
    return jax.lax.Precision.HIGHEST if dtype == jnp.float32 else None


def product(subscripts: str, a: Array, b: Array, dtype: DTypeLike) -> Array:
    # Asking for float32 output is what selects XLA's fast bfloat16 kernels on a CPU.
    return jnp.einsum(
        subscripts, a.astype(dtype), b.astype(dtype), precision=precision(dtype), preferred_element_type=jnp.float32
    )


def parameter(values: np.ndarray) -> Any:
    """An array of a module's. It stays on the host until the whole model is put on the device."""
    return nnx.data(values)


def along_last(vector: Array, like: Array) -> Array:
    return jnp.broadcast_to(vector, like.shape)


class Linear(nnx.Module):
    def __init__(self, weight: Float[np.ndarray, "out *inputs"], bias: np.ndarray, dtype: DTypeLike) -> None:
        weight = weight.reshape(len(weight), -1)
        if dtype == jnp.int8:
            weight, step = int8.round_weight(weight)
            self.step, self.sums = parameter(step[None]), parameter(weight.sum(1, dtype=np.float32)[None])
        self.weight, self.bias = parameter(weight.astype(dtype)), parameter(bias)

    @classmethod
    def load(cls, weights: Weights) -> "Linear":
        return cls(weights["weight"], weights["bias"], weights.dtype)

    def __call__(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows out"]:
        rows = x.reshape(-1, x.shape[-1])
        if self.weight.dtype == jnp.int8:
            rows, step, zero = int8.round_rows(rows)
            y = (int8.byte_product(rows, self.weight) - zero * self.sums) * step * self.step
        else:
            y = product("ri,oi->ro", rows, self.weight, self.weight.dtype)
        return (y + self.bias[None]).reshape(*x.shape[:-1], len(self.bias))

    def rounded(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows out"]:
        """For activations inside a block. An accelerator is bound by memory there, so they keep the weights' type."""
        if on_cpu():
            return self(x)
        dtype = self.weight.dtype
        y = jnp.einsum("...i,oi->...o", x.astype(dtype), self.weight, precision=precision(dtype))
        return y + along_last(self.bias.astype(dtype), y)


class LayerNorm(nnx.Module):
    def __init__(self, weights: Weights, epsilon: float = 1e-5) -> None:
        self.scale = parameter(weights["weight"])
        self.bias = parameter(weights["bias"])
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        centred = x - x.mean(-1, keepdims=True)
        standard = centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + self.epsilon)
        return standard * along_last(self.scale, x) + along_last(self.bias, x)


class Mlp(nnx.Module):
    def __init__(self, weights: Weights, activation: Callable[[Array], Array]) -> None:
        self.widen = Linear.load(weights / "fc1")
        self.narrow = Linear.load(weights / "fc2")
        self.activation = activation

    def __call__(self, x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        return self.narrow.rounded(self.activation(self.widen.rounded(x))).astype(jnp.float32)


class Attention(nnx.Module):
    """Multi-head attention (Vaswani et al. 2017). The scale 1/sqrt(d) is folded into the query's weights."""

    def __init__(self, weights: Weights, heads: int) -> None:
        if "in_proj_weight" in weights:
            matrices, biases = np.split(weights["in_proj_weight"], 3), np.split(weights["in_proj_bias"], 3)
        else:
            matrices, biases = ([weights[f"{role}_proj.{part}"] for role in "qkv"] for part in ("weight", "bias"))
        scale = (len(biases[0]) // heads) ** -0.5
        self.query = Linear(matrices[0] * scale, biases[0] * scale, weights.dtype)
        self.key = Linear(matrices[1], biases[1], weights.dtype)
        self.value = Linear(matrices[2], biases[2], weights.dtype)
        self.out = Linear.load(weights / "out_proj")
        self.heads = heads
        # XLA has no batched product of narrower types on a CPU, so rounding would only add a pass.
        self.dtype = np.dtype(np.float32) if on_cpu() else weights.dtype

    def __call__(
        self,
        queries: Float[Array, "batch queries width"],
        keys: Float[Array, "batch keys width"],
        values: Float[Array, "batch keys width"],
        bias: Float[Array, "batch queries keys"] | None = None,
    ) -> Float[Array, "batch queries width"]:
        def split(x: Array) -> Array:
            return x.reshape(*x.shape[:2], self.heads, x.shape[2] // self.heads)

        q, k, v = map(split, (self.query.rounded(queries), self.key.rounded(keys), self.value.rounded(values)))
        if bias is None and q.dtype == jnp.bfloat16 and q.shape[-1] in _FUSED_HEAD_WIDTHS and has_fused_attention():
            mixed = jax.nn.dot_product_attention(q, k, v, scale=1, implementation="cudnn")
        else:
            logits = product("bhqd,bhkd->bhqk", q.swapaxes(1, 2), k.swapaxes(1, 2), self.dtype)
            weights = jax.nn.softmax(logits if bias is None else logits + bias[:, None])
            mixed = product("bhqk,bhkd->bhqd", weights, v.swapaxes(1, 2), self.dtype).swapaxes(1, 2)
        return self.out.rounded(mixed.reshape(queries.shape)).astype(jnp.float32)

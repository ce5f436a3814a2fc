"""The layers of a transformer, shared by DETR and SigLIP. Products round their inputs; all sums are float32."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxdet.models.checkpoint import Weights


def product(subscripts: str, a: Array, b: Array, dtype: DTypeLike) -> Array:
    # Asking for float32 output is what selects XLA's fast bfloat16 kernels on a CPU. HIGHEST rules out TF32 on a GPU.
    precision = jax.lax.Precision.HIGHEST if dtype == jnp.float32 else None
    return jnp.einsum(
        subscripts, a.astype(dtype), b.astype(dtype), precision=precision, preferred_element_type=jnp.float32
    )


def along_last(vector: Array, like: Array) -> Array:
    return jnp.broadcast_to(vector, like.shape)


class Linear(nnx.Module):
    def __init__(self, weight: Float[np.ndarray, "out *inputs"], bias: Float[np.ndarray, " out"], dtype: DTypeLike):
        self.weight = nnx.data(weight.reshape(len(weight), -1).astype(dtype))
        self.bias = nnx.data(bias)

    @classmethod
    def load(cls, weights: Weights) -> "Linear":
        return cls(weights["weight"], weights["bias"], weights.dtype)

    def __call__(self, x: Float[Array, "*rows inputs"]) -> Float[Array, "*rows out"]:
        y = product("ri,oi->ro", x.reshape(-1, x.shape[-1]), self.weight, self.weight.dtype)
        return (y + self.bias[None]).reshape(*x.shape[:-1], len(self.bias))


class LayerNorm(nnx.Module):
    def __init__(self, weights: Weights, epsilon: float = 1e-5) -> None:
        self.scale = nnx.data(weights["weight"])
        self.bias = nnx.data(weights["bias"])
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
        return self.narrow(self.activation(self.widen(x)))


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

    def __call__(
        self,
        queries: Float[Array, "batch queries width"],
        keys: Float[Array, "batch keys width"],
        values: Float[Array, "batch keys width"],
        bias: Float[Array, "batch queries keys"] | None = None,
    ) -> Float[Array, "batch queries width"]:
        def split(x: Array) -> Array:
            return x.reshape(*x.shape[:2], self.heads, x.shape[2] // self.heads).swapaxes(1, 2)

        dtype = self.out.weight.dtype
        logits = product("bhqd,bhkd->bhqk", split(self.query(queries)), split(self.key(keys)), dtype)
        if bias is not None:
            logits += bias[:, None]
        mixed = product("bhqk,bhkd->bhqd", jax.nn.softmax(logits), split(self.value(values)), dtype)
        return self.out(mixed.swapaxes(1, 2).reshape(queries.shape))

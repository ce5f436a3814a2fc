"""A convolution with its batch norm folded in."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from jaxdet.hardware import on_cpu
from jaxdet.models.checkpoint import Weights
from jaxdet.models.layers import along_last, product

_BATCH_NORM_EPSILON = 1e-5


class Convolution(nnx.Module):
    def __init__(self, convolution: Weights, norm: Weights, stride: int = 1, dilation: int = 1) -> None:
        gain = norm["weight"] / (norm["running_var"] + _BATCH_NORM_EPSILON) ** 0.5
        kernel = (convolution["weight"] * gain[:, None, None, None]).astype(convolution.dtype)
        self.kernel = nnx.data(kernel.transpose(2, 3, 1, 0))
        self.bias = nnx.data(norm["bias"] - gain * norm["running_mean"])
        self.stride, self.dilation = stride, dilation

    def __call__(self, x: Float[Array, "batch height width inputs"]) -> Float[Array, "batch rows columns out"]:
        size, dtype = len(self.kernel), self.kernel.dtype
        if size == 1 and on_cpu():
            y = product("bhwi,io->bhwo", x[:, :: self.stride, :: self.stride], self.kernel[0, 0], dtype)
        else:
            y = jax.lax.conv_general_dilated(
                x.astype(dtype),
                self.kernel,
                (self.stride,) * 2,
                [(size // 2 * self.dilation,) * 2] * 2,
                rhs_dilation=(self.dilation,) * 2,
                dimension_numbers=("NHWC", "HWIO", "NHWC"),
                preferred_element_type=jnp.float32,
            )
        return y + along_last(self.bias, y)

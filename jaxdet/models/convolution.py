"""Convolutions with their batch norm folded in: XLA's own, and matrix products where a CPU is faster at those."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxdet.hardware import on_cpu
from jaxdet.models import int8
from jaxdet.models.checkpoint import Weights
from jaxdet.models.layers import parameter, precision, product
from jaxdet.models.maps import ScaledMap

_BATCH_NORM_EPSILON = 1e-5
_WIDE = 256

Kernel = Float[np.ndarray, "out size size inputs"]


class NativeConvolution(nnx.Module):
    def __init__(self, kernel: Kernel, bias: np.ndarray, dtype: DTypeLike, stride: int, dilation: int) -> None:
        self.kernel = parameter(kernel.astype(dtype).transpose(1, 2, 3, 0))
        self.bias = parameter(bias)
        self.stride, self.dilation = stride, dilation

    def __call__(self, x: ScaledMap) -> ScaledMap:
        y = jax.lax.conv_general_dilated(
            x.values.astype(self.kernel.dtype),
            self.kernel,
            (self.stride,) * 2,
            [(len(self.kernel) // 2 * self.dilation,) * 2] * 2,
            rhs_dilation=(self.dilation,) * 2,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision=precision(self.kernel.dtype),
        )
        return ScaledMap(y, offset=self.bias[None, None, None])


class ProductConvolution(nnx.Module):
    """On a CPU, XLA convolves in float32 whatever the type, but it has fast products of bfloat16 and of bytes.

    Each row of the product is a patch. In the narrow early layers, whose maps are large, it is only one line of a
    patch: the product gives every kernel row's share, and those are added at an offset, for a third of the copying.
    """

    def __init__(self, kernel: Kernel, bias: np.ndarray, dtype: DTypeLike, stride: int, dilation: int) -> None:
        self.size, self.stride, self.dilation = kernel.shape[1], stride, dilation
        kernel, step = int8.round_weight(kernel) if dtype == jnp.int8 else (kernel.astype(dtype), np.ones_like(bias))
        self.by_rows = stride == 1 and len(bias) < _WIDE
        rows = (
            kernel.swapaxes(0, 1).reshape(self.size * len(bias), -1) if self.by_rows else kernel.reshape(len(bias), -1)
        )
        self.rows, self.step, self.bias = parameter(rows), parameter(step), parameter(bias)

    def __call__(self, x: ScaledMap) -> ScaledMap:
        _, height, width, _ = x.values.shape
        offsets, reach = range(0, self.size * self.dilation, self.dilation), (self.size - 1) // 2 * self.dilation
        # Copied as integers: XLA would move bfloat16 by way of float32.
        bits = jnp.pad(x.values.view(f"uint{8 * x.values.itemsize}"), ((0, 0), (reach, reach), (reach, reach), (0, 0)))
        if self.by_rows:
            shares = jnp.split(self._multiply([bits[:, :, j : j + width] for j in offsets]), self.size, -1)
            y = reduce(jnp.add, (share[:, i : i + height] for i, share in zip(offsets, shares, strict=True)))
        else:
            s = self.stride
            y = self._multiply([bits[:, i : i + height : s, j : j + width : s] for i in offsets for j in offsets])
        return ScaledMap(y, x.step * self.step[None, None, None], self.bias[None, None, None])

    def _multiply(self, taps: list[Array]) -> Array:
        patches = jnp.concatenate(taps, -1).reshape(-1, self.rows.shape[1])
        if self.rows.dtype == jnp.int8:
            y = int8.byte_product(patches, self.rows)
        else:
            y = product("ri,oi->ro", patches.view(self.rows.dtype), self.rows, self.rows.dtype)
        return y.reshape(*taps[0].shape[:3], -1)


def fold_batch_norm(convolution: Weights, norm: Weights) -> tuple[Kernel, Float[np.ndarray, " out"]]:
    gain = norm["weight"] / (norm["running_var"] + _BATCH_NORM_EPSILON) ** 0.5
    kernel = convolution["weight"] * gain[:, None, None, None]
    return kernel.transpose(0, 2, 3, 1), norm["bias"] - gain * norm["running_mean"]


def load_convolution(
    convolution: Weights, norm: Weights, stride: int = 1, dilation: int = 1
) -> NativeConvolution | ProductConvolution:
    kernel, bias = fold_batch_norm(convolution, norm)
    native = not on_cpu() or (convolution.dtype == jnp.float32 and kernel.shape[1] > 1)
    return (NativeConvolution if native else ProductConvolution)(kernel, bias, convolution.dtype, stride, dilation)

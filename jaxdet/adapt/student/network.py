"""The student's network. It knows objects of one size, and an image pyramid brings every object to that size."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax import nnx
from jax import Array
from jaxtyping import Float, Shaped

from jaxdet.hardware import kept_apart
from jaxdet.models.convolution import ProductConvolution
from jaxdet.models.maps import ScaledMap, rectify

STRIDE = 8
OBJECT_SIZE = 40.0
"""The root of the area, in pixels, at which the network sees objects best."""
_PRIOR_LOGIT = -3.5

Images = Shaped[Array, "images height width 3"]
"""RGB from 0 to 255."""
Layer = Callable[[Array], Array]


class Cells(NamedTuple):
    """What each cell of a stride-8 grid says of the object whose centre is near it."""

    logits: Float[Array, "images rows columns classes"]
    shape: Float[Array, "images rows columns 4"]
    """The way from the cell to the centre, and the logarithms of width and height, in units of `OBJECT_SIZE`."""


class _Blocks(nn.Module):
    """A dense layer over each 4×4 block of a picture and of its change. Convolutions over few channels are slow."""

    features: int

    @nn.compact
    def __call__(self, pixels: Images, background: Images) -> Float[Array, "images rows columns features"]:
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (4 * 4 * 6, self.features)).reshape(16, 2, 3, -1)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        pixels, background = (kept_apart(_as_blocks(images)).astype(jnp.float32) for images in (pixels, background))
        change = jnp.abs(pixels - background)
        seen = (pixels - 115) / 64 @ kernel[:, 0].reshape(48, -1)
        return seen + 3 * change / (change + 40) @ kernel[:, 1].reshape(48, -1) + bias[None, None, None]


@jax.jit
def _as_blocks(images: Images) -> Shaped[Array, "images rows columns 48"]:
    count, height, width, _ = images.shape
    lines = images.reshape(count, height // 4, 4, width // 4, 12)
    return jnp.concatenate([lines[:, :, line] for line in range(4)], -1)


class Network(nn.Module):
    classes: int
    width: int = 64
    dilations: tuple[int, ...] = (1, 2, 1, 3)

    @nn.compact
    def __call__(self, pixels: Images, background: Images, stand_ins: Mapping[str, Layer] | None = None) -> Cells:
        """Where the empty scene is unknown, pass the picture twice. `stand_ins` replace convolutions, by name."""

        def convolve(number: int, x: Array, size: int, **spacing: Any) -> Array:
            name = f"Conv_{number}"
            return stand_ins[name](x) if stand_ins else nn.Conv(self.width, (size, size), name=name, **spacing)(x)

        x = convolve(0, nn.relu(_Blocks(self.width // 2, name="Dense_0")(pixels, background)), 4, strides=2)
        for number, dilation in enumerate(self.dilations, 1):
            x += convolve(number, _activated(x), 3, kernel_dilation=dilation)
        x = nn.relu(nn.Dense(self.width, name="Dense_1")(_activated(x)))
        outputs = nn.Dense(self.classes + 4, kernel_init=nn.initializers.zeros, name="head")(x)
        return Cells(outputs[..., 4:] + _PRIOR_LOGIT, outputs[..., :4])

    def in_bytes(self, params: Any) -> dict[str, Layer]:
        """Stand-ins that multiply bytes, for running a trained network on a CPU that is fast at that."""
        spacings = [(2, 1), *((1, dilation) for dilation in self.dilations)]
        return {
            f"Conv_{number}": _ByteConvolution(**params[f"Conv_{number}"], stride=stride, dilation=dilation)
            for number, (stride, dilation) in enumerate(spacings)
        }


class _ByteConvolution(nnx.Module):
    def __init__(self, kernel: np.ndarray, bias: np.ndarray, stride: int, dilation: int) -> None:
        self.convolve = ProductConvolution(np.moveaxis(kernel, -1, 0), bias, jnp.int8, stride, dilation)

    def __call__(self, x: Array) -> Array:
        return self.convolve(rectify([ScaledMap(x)], jnp.int8)).widen()


def _activated(x: Array) -> Array:
    return nn.relu(nn.RMSNorm(use_scale=False)(x))


def cell_centres(rows: int, columns: int) -> Float[Array, "rows columns 2"]:
    return (jnp.stack(jnp.meshgrid(jnp.arange(columns), jnp.arange(rows)), -1) + 0.5) * STRIDE


def cell_boxes(shape: Float[Array, "rows columns 4"]) -> Float[Array, "rows columns 4"]:
    middle = cell_centres(*shape.shape[:2]) + shape[..., :2] * OBJECT_SIZE
    half = jnp.exp(shape[..., 2:].clip(-4, 4)) * OBJECT_SIZE / 2
    return jnp.concatenate([middle - half, middle + half], -1)

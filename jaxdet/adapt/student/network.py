"""The student's network. It knows objects of one size, and an image pyramid brings every object to that size."""

from typing import NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jax import Array
from jaxtyping import Float

STRIDE = 8
OBJECT_SIZE = 40.0
"""The root of the area, in pixels, at which the network sees objects best."""
_PRIOR_LOGIT = -3.5


class Cells(NamedTuple):
    """What each cell of a stride-8 grid says of the object whose centre is near it."""

    logits: Float[Array, "images rows columns classes"]
    shape: Float[Array, "images rows columns 4"]
    """The way from the cell to the centre, and the logarithms of width and height, in units of `OBJECT_SIZE`."""


class Network(nn.Module):
    classes: int
    width: int = 64
    dilations: tuple[int, ...] = (1, 2, 1, 3)

    @nn.compact
    def __call__(self, inputs: Float[Array, "images height width 6"]) -> Cells:
        images, height, width, channels = inputs.shape
        # Each 4×4 block becomes one deep pixel: convolutions over few channels are slow.
        x = inputs.reshape(images, height // 4, 4, width // 4, 4 * channels).swapaxes(2, 3)
        x = nn.relu(nn.Dense(self.width // 2)(x.reshape(images, height // 4, width // 4, -1)))
        x = nn.Conv(self.width, (4, 4), strides=2)(x)
        for dilation in self.dilations:
            x += nn.Conv(self.width, (3, 3), kernel_dilation=dilation)(_activated(x))
        x = nn.relu(nn.Dense(self.width)(_activated(x)))
        outputs = nn.Dense(self.classes + 4, kernel_init=nn.initializers.zeros, name="head")(x)
        return Cells(outputs[..., 4:] + _PRIOR_LOGIT, outputs[..., :4])


def _activated(x: Array) -> Array:
    return nn.relu(nn.RMSNorm(use_scale=False)(x))


def network_inputs(pixels: Float[Array, "*image 3"], background: Float[Array, "*image 3"]) -> Float[Array, "*image 6"]:
    """A picture, and how it differs from the empty scene. Where that is unknown, pass the picture twice."""
    pixels, background = pixels.astype(jnp.float32), background.astype(jnp.float32)
    change = jnp.abs(pixels - background)
    return jnp.concatenate([(pixels - 115) / 64, 3 * change / (change + 40)], -1)


def cell_centres(rows: int, columns: int) -> Float[Array, "rows columns 2"]:
    return (jnp.stack(jnp.meshgrid(jnp.arange(columns), jnp.arange(rows)), -1) + 0.5) * STRIDE


def cell_boxes(shape: Float[Array, "rows columns 4"]) -> Float[Array, "rows columns 4"]:
    middle = cell_centres(*shape.shape[:2]) + shape[..., :2] * OBJECT_SIZE
    half = jnp.exp(shape[..., 2:].clip(-4, 4)) * OBJECT_SIZE / 2
    return jnp.concatenate([middle - half, middle + half], -1)

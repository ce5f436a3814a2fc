"""ResNet's first convolution, 7x7 at stride 2, straight from an image's bytes."""

import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxdet.hardware import on_cpu
from jaxdet.models import int8
from jaxdet.models.checkpoint import Weights
from jaxdet.models.convolution import NativeConvolution, fold_batch_norm
from jaxdet.models.layers import parameter
from jaxdet.models.maps import ScaledMap
from jaxdet.models.pixels import Normalisation, Pictures


class FloatStem(nnx.Module):
    def __init__(self, weights: Weights, normalise: Normalisation) -> None:
        # With three channels, copying patches for a product costs a CPU what bfloat16 would save.
        dtype = jnp.float32 if on_cpu() else weights.dtype
        self.convolve = NativeConvolution(*fold_batch_norm(weights / "conv1", weights / "bn1"), dtype, 2, 1)
        self.normalise = normalise

    def __call__(self, images: Pictures) -> ScaledMap:
        return self.convolve(ScaledMap(self.normalise(images)))


class ByteStem(nnx.Module):
    """Multiplies the pixels as they are, with the normalisation folded into the weights.

    One row of the product is a patch of 7x9 pixels and gives two neighbouring outputs, so that patches are copied in
    runs of four pixels.
    """

    def __init__(self, weights: Weights, normalise: Normalisation) -> None:
        kernel, bias = fold_batch_norm(weights / "conv1", weights / "bn1")
        mean, std = np.array([normalise.mean, normalise.std], np.float32) * 255
        kernel, step = int8.round_kernel(kernel / std)
        pair = [np.pad(kernel, ((0, 0), (0, 0), margins, (0, 0))) for margins in ((0, 2), (2, 0))]
        self.rows = parameter(np.concatenate(pair).reshape(2 * len(bias), -1))
        self.step = parameter(step[None, None, None])
        self.bias = parameter((bias - step * (kernel * mean).sum((1, 2, 3)))[None, None, None])
        self.border = parameter(np.rint(mean).astype(np.uint8))

    def __call__(self, images: Pictures) -> ScaledMap:
        batch, height, width, _ = images.shape
        rows, pairs = -(-height // 2), -(-width // 4)
        canvas = jnp.broadcast_to(self.border, (batch, height + 6, 4 * (pairs + 2), 3))
        runs = canvas.at[:, 3 : 3 + height, 3 : 3 + width].set(images).reshape(batch, height + 6, pairs + 2, 12)
        taps = [
            runs[:, i : i + height : 2, j : j + pairs, :kept] for i in range(7) for j, kept in enumerate((12, 12, 3))
        ]
        sums = int8.byte_product(jnp.concatenate(taps, -1).reshape(batch * rows * pairs, -1), self.rows)
        return ScaledMap(sums.reshape(batch, rows, 2 * pairs, -1)[:, :, : -(-width // 2)], self.step, self.bias)

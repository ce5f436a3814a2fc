"""The image and text towers of SigLIP (Zhai et al. 2023) and of SigLIP 2's fixed-resolution checkpoints."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Shaped
from PIL import Image

from jaxdet.hardware import fastest_dtype, on_cpu
from jaxdet.models.checkpoint import Weights, read_settings, require
from jaxdet.models.layers import Attention, LayerNorm, Linear, Mlp, parameter
from jaxdet.models.pixels import Normalisation, Picture, Pictures, resize

SIGLIP = "google/siglip2-base-patch16-224"

Tokens = Float[Array, "batch tokens width"]


class TowerSettings(NamedTuple):
    heads: int
    epsilon: float


class ImageOutput(NamedTuple):
    embedding: Float[Array, "batch width"]
    """Of unit length."""
    tokens: Float[Array, "batch rows columns width"]
    """One for each patch, after the last layer norm."""


def unit(x: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
    return x * jax.lax.rsqrt(jnp.square(x).sum(-1, keepdims=True) + 1e-12)


class Layer(nnx.Module):
    def __init__(self, weights: Weights, settings: TowerSettings) -> None:
        self.attend_norm = LayerNorm(weights / "layer_norm1", settings.epsilon)
        self.attend = Attention(weights / "self_attn", settings.heads)
        self.mlp_norm = LayerNorm(weights / "layer_norm2", settings.epsilon)
        self.mlp = Mlp(weights / "mlp", jax.nn.gelu)

    def __call__(self, x: Tokens) -> Tokens:
        normed = self.attend_norm(x)
        x += self.attend(normed, normed, normed)
        return x + self.mlp(self.mlp_norm(x))


# Layers of one shape are then traced once.
_run_layer = jax.jit(Layer.__call__)


class Encoder(nnx.Module):
    def __init__(self, weights: Weights, last_norm: str, settings: TowerSettings) -> None:
        self.layers = nnx.List(Layer(layer, settings) for layer in (weights / "encoder.layers").numbered())
        self.norm = LayerNorm(weights / last_norm, settings.epsilon)

    def __call__(self, x: Tokens) -> Tokens:
        for layer in self.layers:
            x = _run_layer(layer, x)
        return self.norm(x)


class ImageTower(nnx.Module):
    """Takes RGB bytes. At a size other than that of `prepare`, the table of positions is interpolated."""

    def __init__(self, weights: Weights, settings: TowerSettings, preprocessor: dict[str, Any]) -> None:
        patches = weights / "embeddings.patch_embedding"
        kernel, positions = patches["weight"], weights["embeddings.position_embedding.weight"]
        self.patch, grid = kernel.shape[-1], math.isqrt(len(positions))
        self.size = preprocessor.get("size", {}).get("height", grid * self.patch)
        self.resample = preprocessor.get("resample", Image.Resampling.BICUBIC)
        self.normalise = Normalisation.from_settings(preprocessor)
        self.embed = Linear(kernel.transpose(0, 2, 3, 1), patches["bias"], weights.dtype)
        self.positions = parameter(positions.reshape(1, grid, grid, -1))
        self.encoder = Encoder(weights, "post_layernorm", settings)
        # The head works on one row an image, and for one row a CPU would widen the weights on every call.
        weights = weights.in_type(jnp.float32) if on_cpu() else weights
        self.probe = parameter(weights["head.probe"])
        self.attend = Attention(weights / "head.attention", settings.heads)
        self.mlp_norm = LayerNorm(weights / "head.layernorm", settings.epsilon)
        self.mlp = Mlp(weights / "head.mlp", jax.nn.gelu)

    def prepare(self, image: Picture) -> Picture:
        """Stretch an image to the square that the model was trained on."""
        return resize(image, (self.size, self.size), self.resample)

    def __call__(self, images: Pictures) -> ImageOutput:
        batch, rows, columns = len(images), images.shape[1] // self.patch, images.shape[2] // self.patch
        pixels = self.normalise(images[:, : rows * self.patch, : columns * self.patch])
        patches = pixels.reshape(batch, rows, self.patch, columns, -1).swapaxes(2, 3).reshape(batch, rows, columns, -1)
        x = self.embed(patches)
        x += jax.image.resize(self.positions, (1, *x.shape[1:]), "bicubic", antialias=False)
        tokens = self.encoder(x.reshape(batch, rows * columns, -1)).reshape(x.shape)
        return ImageOutput(self.pool(tokens, jnp.ones((batch, 1, rows, columns)))[:, 0], tokens)

    def pool(
        self, tokens: Float[Array, "batch rows columns width"], masks: Shaped[Array, "batch masks rows columns"]
    ) -> Float[Array, "batch masks width"]:
        """Unit embeddings of parts of images: the pooling head attends only to the tokens in each mask.

        A mask is boolean, or the share of each patch that is inside. An empty mask gives the whole image.
        """
        batch, rows, columns, width = tokens.shape
        flat = tokens.reshape(batch, rows * columns, width)
        bias = jnp.log(jnp.maximum(masks.reshape(batch, masks.shape[1], rows * columns).astype(jnp.float32), 1e-30))
        x = self.attend(jnp.broadcast_to(self.probe, (*masks.shape[:2], width)), flat, flat, bias)
        return unit(x + self.mlp(self.mlp_norm(x)))


def open_tower(model: str | Path, tower: str, dtype: DTypeLike) -> tuple[Weights, TowerSettings]:
    config = read_settings(model)
    require(model, config, model_type="siglip")
    own = config.get(f"{tower}_config", {})
    require(model, own, hidden_act="gelu_pytorch_tanh")
    settings = TowerSettings(own.get("num_attention_heads", 12), own.get("layer_norm_eps", 1e-6))
    return Weights.open(model, dtype, {}) / f"{tower}_model", settings


def load_image_tower(model: str | Path = SIGLIP, *, dtype: DTypeLike | None = None) -> ImageTower:
    """Load by Hub name or from a folder. The type defaults to the hardware's fastest."""
    weights, settings = open_tower(model, "vision", dtype or fastest_dtype())
    return jax.device_put(ImageTower(weights, settings, read_settings(model, "preprocessor_config.json")))

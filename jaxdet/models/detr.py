"""DETR (Carion et al. 2020), from transformers' checkpoints."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxdet.hardware import fastest_dtype
from jaxdet.models import DETR, resnet
from jaxdet.models.checkpoint import Weights, read_settings, require
from jaxdet.models.layers import Attention, LayerNorm, Linear, Mlp, parameter
from jaxdet.models.pixels import Normalisation, Pictures

_RENAMES = {
    r"^model\.": "",
    r"^backbone\.(conv_encoder\.)?model": "backbone",
    r"\.o_proj": ".out_proj",
    r"\.mlp\.": ".",
    **resnet.RENAMES,
}
# COCO names these classes and labels no object with them.
_UNTRAINED = {
    12: "street sign",
    26: "hat",
    29: "shoe",
    30: "eye glasses",
    45: "plate",
    66: "mirror",
    68: "window",
    69: "desk",
    71: "door",
    83: "blender",
}

Tokens = Float[Array, "batch tokens width"]


class DetrOutput(NamedTuple):
    xyxy: Float[Array, "batch queries 4"]
    """As shares of the image's width and height. A box can reach past the edge."""
    scores: Float[Array, "batch queries classes"]
    """Probabilities by class id. What they lack of 1 is the probability of no object."""
    logits: Float[Array, "batch queries classes+1"]
    queries: Float[Array, "batch queries width"]
    maps: tuple[resnet.Map, ...]
    """The backbone's, at strides 4, 8, 16 and 32."""


def sine_positions(rows: int, columns: int, width: int) -> Float[np.ndarray, "1 tokens width"]:
    """In NumPy, so that it is computed once for a frame size."""

    def waves(count: int) -> np.ndarray:
        angles = np.arange(1, count + 1)[:, None] * (2 * np.pi / count) / 10000 ** (np.arange(width // 4) * 4 / width)
        return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, -1)

    halves = np.broadcast_arrays(waves(rows)[:, None], waves(columns)[None])
    return np.concatenate(halves, -1, dtype=np.float32).reshape(1, -1, width)


class Layer(nnx.Module):
    """An encoder layer or, if its weights attend to the encoder, a decoder layer."""

    def __init__(self, weights: Weights, heads: int) -> None:
        self.attend = Attention(weights / "self_attn", heads)
        self.attend_norm = LayerNorm(weights / "self_attn_layer_norm")
        if "encoder_attn" in weights:
            self.look = Attention(weights / "encoder_attn", heads)
            self.look_norm = LayerNorm(weights / "encoder_attn_layer_norm")
        self.mlp = Mlp(weights, jax.nn.relu)
        self.mlp_norm = LayerNorm(weights / "final_layer_norm")

    def __call__(self, x: Tokens, positions: Tokens, keys_values: tuple[Tokens, Tokens] | None = None) -> Tokens:
        placed = x + positions
        x = self.attend_norm(x + self.attend(placed, placed, x))
        if keys_values:
            x = self.look_norm(x + self.look(x + positions, *keys_values))
        return self.mlp_norm(x + self.mlp(x))


# Layers of one shape are then traced once.
_run_layer = jax.jit(Layer.__call__)


class Detr(nnx.Module):
    """Takes RGB bytes of any size."""

    def __init__(self, weights: Weights, config: dict[str, Any], normalise: Normalisation) -> None:
        def layers(side: str) -> nnx.List:
            heads = config.get(f"{side}_attention_heads", 8)
            return nnx.List(Layer(layer, heads) for layer in (weights / side / "layers").numbered())

        self.backbone = resnet.ResNet(weights / "backbone", normalise, dilated=bool(config.get("dilation")))
        # The transformer's products are too small to repay rounding to bytes.
        weights = weights.in_type(weights.float_dtype)
        self.project = Linear.load(weights / "input_projection")
        self.encoder, self.decoder = layers("encoder"), layers("decoder")
        self.query_positions = parameter(weights["query_position_embeddings.weight"][None])
        self.norm = LayerNorm(weights / "decoder.layernorm")
        self.classify = Linear.load(weights / "class_labels_classifier")
        # bfloat16 would round the corners of a small box by a good part of its size.
        self.locate = nnx.List(
            Linear(layer["weight"], layer["bias"], jnp.float32)
            for layer in (weights / "bbox_predictor.layers").numbered()
        )
        names = config.get("id2label", {})
        self.names = tuple(names.get(str(index), f"LABEL_{index}") for index in range(len(self.classify.bias) - 1))
        self.no_object_weight = config.get("eos_coefficient", 0.1)

    @property
    def class_names(self) -> dict[int, str]:
        return {index: name for index, name in enumerate(self.names) if name != "N/A" and _UNTRAINED.get(index) != name}

    def __call__(self, images: Pictures) -> DetrOutput:
        maps = self.backbone(images).maps
        batch, rows, columns, _ = maps[-1].shape
        memory = self.project(maps[-1]).reshape(batch, rows * columns, -1)
        positions = jnp.asarray(sine_positions(rows, columns, memory.shape[-1]))
        for layer in self.encoder:
            memory = _run_layer(layer, memory, positions)
        x = jnp.zeros((batch, *self.query_positions.shape[1:]))
        for layer in self.decoder:
            x = _run_layer(layer, x, self.query_positions, (memory + positions, memory))
        hidden = queries = self.norm(x)
        for linear in self.locate[:-1]:
            hidden = jax.nn.relu(linear(hidden))
        centre, size = jnp.split(jax.nn.sigmoid(self.locate[-1](hidden)), 2, -1)
        logits = self.classify(queries)
        xyxy = jnp.concatenate([centre - size / 2, centre + size / 2], -1)
        return DetrOutput(xyxy, jax.nn.softmax(logits)[..., :-1], logits, queries, maps)


def load_detr(model: str | Path = DETR, *, dtype: DTypeLike | None = None) -> Detr:
    """Load by Hub name or from a folder. The type defaults to the hardware's fastest."""
    config = read_settings(model)
    require(model, config, model_type="detr", position_embedding_type="sine", activation_function="relu")
    resnet.require_plain_resnet(model, config.get("backbone_config") or {"backbone": config.get("backbone")})
    normalise = Normalisation.from_settings(read_settings(model, "preprocessor_config.json"))
    return jax.device_put(Detr(Weights.open(model, dtype or fastest_dtype(), _RENAMES), config, normalise))

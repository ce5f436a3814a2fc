"""ResNet v1.5 (He et al. 2016), from transformers' or timm's checkpoints. It is also DETR's backbone."""

import re
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from jaxdet.errors import JaxdetError
from jaxdet.models.checkpoint import Weights, read_settings, require
from jaxdet.models.convolution import Convolution
from jaxdet.models.pixels import Normalisation, Pictures

RESNET50 = "microsoft/resnet-50"
RESNET18 = "timm/resnet18.a1_in1k"

# From transformers' names to timm's.
RENAMES = {
    r"^resnet\.": "",
    r"embedder\.embedder\.": "layer.0.",
    **{rf"encoder\.stages\.{stage}\.layers": f"layer{stage + 1}" for stage in range(4)},
    **{rf"layer\.{index}\.convolution": f"conv{index + 1}" for index in range(3)},
    **{rf"layer\.{index}\.normalization": f"bn{index + 1}" for index in range(3)},
    r"shortcut\.convolution": "downsample.0",
    r"shortcut\.normalization": "downsample.1",
}

Map = Float[Array, "batch rows columns channels"]


class ResNetOutput(NamedTuple):
    maps: tuple[Map, ...]
    """One for each stage, at strides 4, 8, 16 and 32."""
    pooled: Float[Array, "batch channels"]
    """The mean of the last map."""


class Block(nnx.Module):
    """A basic block of two convolutions, or a bottleneck of three. The first 3x3 takes the stride."""

    def __init__(self, weights: Weights, stride: int, dilation: int) -> None:
        spacings = [(1, 1), (stride, dilation), (1, 1)] if "conv3" in weights else [(stride, dilation), (1, dilation)]
        self.path = nnx.List(
            Convolution(weights / f"conv{number}", weights / f"bn{number}", *spacing)
            for number, spacing in enumerate(spacings, 1)
        )
        projected = "downsample" in weights
        self.shortcut = Convolution(weights / "downsample.0", weights / "downsample.1", stride) if projected else None

    def __call__(self, x: Map) -> Map:
        y = x
        for convolution in self.path[:-1]:
            y = jax.nn.relu(convolution(y))
        return jax.nn.relu(self.path[-1](y) + (self.shortcut(x) if self.shortcut else x)).astype(x.dtype)


class ResNet(nnx.Module):
    """Takes RGB bytes of any size. If `dilated`, the fourth stage keeps the third's resolution."""

    def __init__(self, weights: Weights, normalise: Normalisation, stages: int = 4, dilated: bool = False) -> None:
        def stage(number: int) -> nnx.List:
            dilation = 2 if dilated and number == 4 else 1
            first, *rest = (weights / f"layer{number}").numbered()
            stride = 1 if number == 1 else 2 // dilation
            return nnx.List([Block(first, stride, 1), *(Block(block, 1, dilation) for block in rest)])

        self.normalise = normalise
        self.stem = Convolution(weights / "conv1", weights / "bn1", stride=2)
        self.stages = nnx.List(stage(number) for number in range(1, stages + 1))

    def __call__(self, images: Pictures) -> ResNetOutput:
        x = self.stem(self.normalise(images))
        x = jax.nn.relu(nnx.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1)))).astype(self.stem.kernel.dtype)
        maps = []
        for stage in self.stages:
            for block in stage:
                x = block(x)
            maps.append(x.astype(jnp.float32))
        return ResNetOutput(tuple(maps), maps[-1].mean((1, 2)))


def require_plain_resnet(model: str | Path, config: dict) -> None:
    """Variants with other strides or activations have the same tensors, so only the config tells them apart."""
    if timm_name := config.get("architecture") or config.get("backbone"):
        if not re.fullmatch(r"(wide_)?resnet\d+(_2)?(\..*)?", timm_name):
            raise JaxdetError(f"{model}: is built on {timm_name}, where a plain ResNet is needed")
        return
    require(model, config, model_type="resnet", hidden_act="relu")
    require(model, config, downsample_in_first_stage=False, downsample_in_bottleneck=False)


def load_resnet(model: str | Path = RESNET50, *, stages: int = 4, dtype: DTypeLike | None = None) -> ResNet:
    """Load the first `stages` stages, by Hub name or from a folder. The type defaults to the hardware's fastest."""
    config = read_settings(model)
    require_plain_resnet(model, config)
    if timm := config.get("pretrained_cfg"):
        normalise = Normalisation(tuple(timm["mean"]), tuple(timm["std"]))
    else:
        normalise = Normalisation.from_settings(read_settings(model, "preprocessor_config.json"))
    return jax.device_put(ResNet(Weights.open(model, dtype, RENAMES), normalise, stages))

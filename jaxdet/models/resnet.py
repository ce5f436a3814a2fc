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
from jaxdet.hardware import fastest_dtype, kept_apart
from jaxdet.models.checkpoint import Weights, read_settings, require
from jaxdet.models.convolution import load_convolution
from jaxdet.models.maps import Map, ScaledMap, max_pool, rectify
from jaxdet.models.pixels import Normalisation, Pictures
from jaxdet.models.stem import ByteStem, FloatStem

RESNET50 = "microsoft/resnet-50"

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


class ResNetOutput(NamedTuple):
    maps: tuple[Map, ...]
    """One for each stage, at strides 4, 8, 16 and 32."""
    pooled: Float[Array, "batch channels"]
    """The mean of the last map."""


class Block(nnx.Module):
    """A basic block of two convolutions, or a bottleneck of three. The first 3x3 takes the stride."""

    def __init__(self, weights: Weights, input_dtype: DTypeLike, stride: int, dilation: int) -> None:
        spacings = [(1, 1), (stride, dilation), (1, 1)] if "conv3" in weights else [(stride, dilation), (1, dilation)]
        entry = weights.in_type(input_dtype)
        self.path = nnx.List(
            load_convolution((weights if index else entry) / f"conv{index + 1}", weights / f"bn{index + 1}", *spacing)
            for index, spacing in enumerate(spacings)
        )
        projected = "downsample" in weights
        self.shortcut = load_convolution(entry / "downsample.0", entry / "downsample.1", stride) if projected else None
        self.dtype = weights.dtype

    def __call__(self, x: ScaledMap) -> ScaledMap:
        y = x
        for convolution in self.path[:-1]:
            y = rectify([convolution(y)], self.dtype)
        return rectify([self.path[-1](y), self.shortcut(x) if self.shortcut else x], self.dtype)


_run_block = jax.jit(Block.__call__)


def run_apart(block: Block, x: ScaledMap) -> ScaledMap:
    """Keep a block out of its neighbours' fusions, or XLA on a CPU sums all earlier shortcuts again in each block."""
    y = _run_block(block, x)
    return y._replace(values=kept_apart(y.values))


class ResNet(nnx.Module):
    """Takes RGB bytes of any size. If `dilated`, the fourth stage keeps the third's resolution."""

    def __init__(self, weights: Weights, normalise: Normalisation, stages: int = 4, dilated: bool = False) -> None:
        def stage(number: int) -> nnx.List:
            dilation = 2 if dilated and number == 4 else 1
            first, *rest = (weights / f"layer{number}").numbered()
            stride, entry = (1, self.stem_dtype) if number == 1 else (2 // dilation, weights.dtype)
            return nnx.List([Block(first, entry, stride, 1), *(Block(b, weights.dtype, 1, dilation) for b in rest)])

        # Later layers amplify faint contrasts in the stem's output, which bytes would round away.
        self.stem_dtype = weights.float_dtype
        self.normalise = normalise
        self.stem = (ByteStem if weights.dtype == jnp.int8 else FloatStem)(weights, normalise)
        self.stages = nnx.List(stage(number) for number in range(1, stages + 1))

    def __call__(self, images: Pictures) -> ResNetOutput:
        x = rectify([max_pool(self.stem(images))], self.stem_dtype)
        maps = []
        for stage in self.stages:
            for block in stage:
                x = run_apart(block, x)
            maps.append(x.widen())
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
    return jax.device_put(ResNet(Weights.open(model, dtype or fastest_dtype(), RENAMES), normalise, stages))

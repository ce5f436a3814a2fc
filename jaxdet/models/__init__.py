"""Pretrained DETR, ResNet and SigLIP in Flax, and the loading of their weights."""

from typing import Literal

# Here, and not beside the model, because `--help` shows them without importing JAX.
DETR = "facebook/detr-resnet-50"
Precision = Literal["float32", "bfloat16", "int8"]

"""Preparing images for a model: resizing on the host, as the reference does, and normalising on the device."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

Picture = UInt8[np.ndarray, "height width 3"]
Pictures = UInt8[Array, "batch height width 3"]


def resize(image: Picture, height_width: tuple[int, int], resample: int = Image.Resampling.BILINEAR) -> Picture:
    if image.shape[:2] == height_width:
        return image
    return np.asarray(Image.fromarray(image).resize(height_width[::-1], resample))


@dataclass(frozen=True)
class Normalisation:
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "Normalisation":
        """From a preprocessor's settings. What they leave out is ImageNet's."""
        if not settings.get("do_normalize", True):
            return cls((0.0,) * 3, (1.0,) * 3)
        mean, std = settings.get("image_mean", (0.485, 0.456, 0.406)), settings.get("image_std", (0.229, 0.224, 0.225))
        return cls(tuple(mean), tuple(std))

    def __call__(self, images: Pictures) -> Float[Array, "batch height width 3"]:
        mean, std = np.array([self.mean, self.std], np.float32).reshape(2, 1, 1, 1, 3) * 255
        return (jnp.asarray(images, jnp.float32) - mean) * (1 / std)

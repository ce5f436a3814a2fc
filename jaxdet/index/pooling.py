"""Max-pooling the features of an image's boxes (Ueki and Kobayashi 2017, section 3.2).

Each function takes one image's padded boxes, as shares of its size, with a mask of the real ones. `jax.vmap` batches.
"""

from typing import Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdet.roi_align import bin_weights

Pooling = Literal["spatial", "size", "aspect"]
POOLINGS: tuple[Pooling, ...] = ("spatial", "size", "aspect")
PARTS = 3
_SAMPLES = 14  # A side: those of RoIAlign's usual 7 bins of 2.
_NEARLY_SQUARE = 4 / 3

Boxes = Float[Array, "boxes 4"]
Mask = Bool[Array, " boxes"]


def box_features(maps: Float[Array, "rows columns channels"], xyxy: Boxes) -> Float[Array, "boxes channels"]:
    """RoIAlign, averaged over its bins. Both steps are linear, so together they are one matrix product."""
    rows, columns, channels = maps.shape

    def coverage(box: Float[Array, " 4"]) -> Float[Array, " cells"]:
        down = bin_weights(box[1] * rows, box[3] * rows, rows, 1, _SAMPLES)
        across = bin_weights(box[0] * columns, box[2] * columns, columns, 1, _SAMPLES)
        return (down.T * across).ravel()

    return jnp.matmul(jax.vmap(coverage)(xyxy), maps.reshape(-1, channels), precision="highest")


def spatial_parts(xyxy: Boxes) -> Int[Array, " boxes"]:
    """Top, middle or bottom, by the box's centre."""
    return (PARTS * (xyxy[:, 1] + xyxy[:, 3]) / 2).clip(0, PARTS - 1).astype(int)


def size_parts(xyxy: Boxes, mask: Mask) -> Int[Array, " boxes"]:
    """The smallest, middle or largest third of the boxes. Equal boxes share a part, so their order cannot matter."""
    area = (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])
    smaller = ((area[None] < area[:, None]) & mask[None]).sum(1)
    return PARTS * smaller // jnp.maximum(mask.sum(), 1)


def aspect_parts(xyxy: Boxes, image_aspect: Float[Array, ""] | float) -> Int[Array, " boxes"]:
    """Tall, nearly square or wide. `image_aspect` is the image's width over its height."""
    width, height = (xyxy[:, 2] - xyxy[:, 0]) * image_aspect, xyxy[:, 3] - xyxy[:, 1]
    return 1 + (width > _NEARLY_SQUARE * height).astype(int) - (height > _NEARLY_SQUARE * width)


def max_pool(features: Float[Array, "boxes channels"], mask: Mask) -> Float[Array, " channels"]:
    """The largest value of each channel among the boxes of the mask, or zeros where there are none."""
    return jnp.where(mask.any(), jnp.where(mask[:, None], features, -jnp.inf).max(0, initial=-jnp.inf), 0)


def pool_boxes(
    features: Float[Array, "boxes channels"], xyxy: Boxes, mask: Mask, image_aspect: Float[Array, ""] | float = 1.0
) -> Float[Array, "10 channels"]:
    """The maximum over all boxes, then over each part of each of `POOLINGS`."""
    parts = spatial_parts(xyxy), size_parts(xyxy, mask), aspect_parts(xyxy, image_aspect)
    masks = [mask, *(mask & (part == number) for part in parts for number in range(PARTS))]
    return jax.vmap(max_pool, (None, 0))(features, jnp.stack(masks))

"""The report's frames, crops and filters, as data URLs with boxes in percent of the picture."""

from base64 import b64encode
from typing import NamedTuple

import imageio.v3 as iio
import numpy as np
from jaxtyping import Float
from PIL import Image

from jaxdet.media.images import Rgb

FRAME_SIDE = 960
_CROP_SIDE, _CROP_MARGIN = 200, 1.4
_FILTERS_A_ROW, _MOST_FILTERS = 25, 400
_BLANK = (128, 128, 128)


class Outline(NamedTuple):
    left: float
    top: float
    width: float
    height: float
    style: str


def data_url(rgb: np.ndarray, kind: str = "jpeg") -> str:
    encoded = iio.imwrite("<bytes>", rgb, plugin="pillow", extension=f".{kind}", quality=82)
    return f"data:image/{kind};base64,{b64encode(encoded).decode()}"


def outline(xyxy: Float[np.ndarray, " 4"], window: Float[np.ndarray, " 4"], style: str) -> Outline:
    corner, size = 100 * (xyxy[:2] - window[:2]), 100 * (xyxy[2:] - xyxy[:2])
    left, top, width, height = (np.r_[corner, size] / np.tile(window[2:] - window[:2], 2)).round(2).tolist()
    return Outline(left, top, width, height, style)


def frame_url(rgb: Rgb) -> str:
    image = Image.fromarray(rgb)
    image.thumbnail((FRAME_SIDE, FRAME_SIDE), Image.Resampling.BILINEAR)
    return data_url(np.asarray(image))


def crop(rgb: Rgb, xyxy: Float[np.ndarray, " 4"], aspect: float) -> tuple[str, Float[np.ndarray, " 4"]]:
    """A box with its surroundings at this width over height, and the window of the frame that it shows."""
    width, height = np.maximum(xyxy[2:] - xyxy[:2], 8)
    half = min(_CROP_MARGIN * max(width / aspect, height), 2 * max(rgb.shape)) / 2 * np.array([aspect, 1])
    # The window slides back into the frame where it can, so that little of it is blank.
    room = np.array(rgb.shape[1::-1]) - half
    centre = np.clip((xyxy[:2] + xyxy[2:]) / 2, np.minimum(half, room), np.maximum(half, room))
    window = np.r_[centre - half, centre + half]
    size = (round(_CROP_SIDE * min(aspect, 1)), round(_CROP_SIDE / max(aspect, 1)))
    # Enlarged first, because this resampler does not average.
    shrink = int(np.clip(2 * half[1] // size[1], 1, 4))
    image = Image.fromarray(rgb).transform(
        (size[0] * shrink, size[1] * shrink),
        Image.Transform.EXTENT,
        window.tolist(),
        Image.Resampling.BILINEAR,
        fillcolor=_BLANK,
    )
    return data_url(np.asarray(image.reduce(shrink))), window


def filter_sheet(filters: Float[np.ndarray, "filters height width 3"]) -> str:
    """Each filter at its own full contrast, on a transparent grid."""
    filters = np.nan_to_num(np.asarray(filters[:_MOST_FILTERS], np.float32))
    levels = 127.5 + 127.5 * filters / np.maximum(np.abs(filters).max((1, 2, 3), keepdims=True), 1e-12)
    tiles = np.concatenate([levels, np.full((*filters.shape[:3], 1), 255)], axis=3).astype(np.uint8)
    tiles = np.pad(tiles, ((0, -len(tiles) % _FILTERS_A_ROW), (0, 1), (0, 1), (0, 0)))
    rows = tiles.reshape(-1, _FILTERS_A_ROW, *tiles.shape[1:]).swapaxes(1, 2)
    return data_url(rows.reshape(-1, _FILTERS_A_ROW * tiles.shape[2], 4), "png")

"""A cheap signature of an object's colours, to tell it from its neighbours when linking."""

import numpy as np
from jaxtyping import Float

from jaxdet.adapt.crops import Pixels

_STRIPES, _ROWS, _COLUMNS, _LEVELS = 3, 24, 10, 4
LOOK_SIZE = _STRIPES * _LEVELS**3


def looks(frame: Pixels, xyxy: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes looks"]:
    """Roots of colour histograms in three stripes of each box's middle. The product of two is 1 if they are equal."""
    sides = xyxy[:, 2:] - xyxy[:, :2]
    x = (xyxy[:, :1] + sides[:, :1] * np.linspace(0.25, 0.75, _COLUMNS)).astype(int).clip(0, frame.shape[1] - 1)
    y = (xyxy[:, 1:2] + sides[:, 1:] * np.linspace(0.1, 0.9, _ROWS)).astype(int).clip(0, frame.shape[0] - 1)
    red, green, blue = np.moveaxis(frame[y[:, :, None], x[:, None]].astype(np.int16), -1, 0)
    # Most things are nearly grey, so the bins of hue are narrow about it.
    hue_edges = [-12, 0, 12]
    colour = np.digitize(green, [45, 90, 160]) * _LEVELS + np.digitize(red - green, hue_edges)
    colour = colour * _LEVELS + np.digitize(blue - green, hue_edges)
    stripe = np.arange(len(xyxy) * _ROWS).reshape(-1, _ROWS, 1) // (_ROWS // _STRIPES)
    counts = np.bincount((stripe * _LEVELS**3 + colour).ravel(), minlength=len(xyxy) * LOOK_SIZE)
    return np.sqrt(counts.reshape(-1, LOOK_SIZE) / (_ROWS * _COLUMNS)).astype(np.float16)

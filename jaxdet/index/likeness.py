"""How two tiny frames differ, once lighting and motion are allowed for."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float, UInt8
from numpy.lib.stride_tricks import sliding_window_view

WIDTH, HEIGHT = 32, 24
Miniature = UInt8[np.ndarray, "24 32 3"]

_BLOCK = 8
_REACH = 4  # Pixels that a block may move: an eighth of the frame.
_NOISE = 4.0  # Grey levels of contrast that do not count as a picture.
_BLACK = 12
_MEAN_KEPT = 0.25  # Enough to tell plain colours apart, too little for a tint to hide the picture.


def distance(a: UInt8[np.ndarray, "*frames 24 32 3"], b: UInt8[np.ndarray, "*frames 24 32 3"]) -> np.ndarray:
    """The mean absolute difference, in grey levels."""
    return (np.maximum(a, b) - np.minimum(a, b)).sum((-3, -2, -1), dtype=np.uint32) / (3 * WIDTH * HEIGHT)


def unlikeness(a: Miniature, b: Miniature) -> float:
    """The share of two frames' contrast that no change of exposure and no motion of blocks explains.

    It is near 0 within a shot, and a quarter or more for unrelated pictures or for a picture and a blank.
    """
    bright = np.maximum(a, b) > _BLACK
    # Letterbox bars are the same in every shot, and would make all of them look alike.
    lit = np.outer(bright.any((1, 2)), bright.any((0, 2))).astype(np.float32)
    if lit.mean() < 0.25:
        lit[:] = 1
    x, y = _standardised(a, lit), _standardised(b, lit)
    unmatched = max(_block_errors(x, y).min(0).sum(), _block_errors(y, x).min(0).sum())
    return float(unmatched / (np.vdot(x, x) + np.vdot(y, y) + lit.sum()))


def unmoved_share(frames: UInt8[np.ndarray, "frames 24 32 3"]) -> float:
    """The share of the change along `frames` that no camera motion explains: most of a dissolve, little of a pan."""
    pixels = frames.astype(np.float32)
    errors = np.stack([_block_errors(a, b).sum(1) for a, b in pairwise(pixels)])
    return float(errors.min(1).sum() / (errors[:, errors.shape[1] // 2].sum() + 1))


def _standardised(frame: Miniature, lit: Float[np.ndarray, "24 32"]) -> Float[np.ndarray, "24 32 3"]:
    pixels = frame.astype(np.float32)
    mean = lit.ravel() @ pixels.reshape(-1, 3) / lit.sum()
    pixels = (pixels - (1 - _MEAN_KEPT) * mean) * lit[..., None]
    return pixels / np.sqrt(np.vdot(pixels, pixels) / (3 * lit.sum()) + _NOISE**2)


def _block_errors(source: np.ndarray, target: np.ndarray) -> Float[np.ndarray, "shifts blocks"]:
    """The squared error of each block of `source` against `target` at each shift. The middle shift is none."""
    rows, columns = (np.arange(-_REACH, side + _REACH).clip(0, side - 1) for side in (HEIGHT, WIDTH))
    padded = target[rows][:, columns].reshape(len(rows), -1)
    errors = sliding_window_view(padded, (HEIGHT, 3 * WIDTH))[:, ::3] - source.reshape(HEIGHT, -1)
    blocks = errors.reshape(-1, HEIGHT // _BLOCK, _BLOCK, WIDTH // _BLOCK, 3 * _BLOCK)
    return np.einsum("srycx,srycx->src", blocks, blocks).reshape(len(blocks), -1)

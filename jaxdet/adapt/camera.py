"""What the camera does: how it moves, where the footage is cut, and what a fixed one sees with nothing in view."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import fft, ndimage

from jaxdet.adapt.crops import Footage, Pixels
from jaxdet.progress import track

_THUMBNAIL_PIXELS = 160 * 96
_UNRELATED = 0.5  # Correlation under which two frames do not show the same view.
_JUMP = 2.5  # Times the change of the frames around, from which a change is a cut within one view.
_NOISE = 4.0  # Grey levels.
_BACKGROUND_FRAMES = 21
_SAME_VIEW_SHARE = 0.6


class Camera(NamedTuple):
    """One entry for each frame that was surveyed."""

    offset: Float[np.ndarray, "frames 2"]
    """How far the picture has slid since the first frame, in pixels."""
    shot: Int[np.ndarray, " frames"]


def survey(footage: Footage, frames: Int[np.ndarray, " frames"]) -> Camera:
    """Follow the picture from each of `frames` to the next, by phase correlation of thumbnails."""
    shrink = max(1.0, (np.prod(footage.size) / _THUMBNAIL_PIXELS) ** 0.5)
    width, height = (fft.next_fast_len(max(8, round(side / shrink)), real=True) for side in footage.size)
    window = np.outer(np.hanning(height), np.hanning(width)).astype(np.float32)
    steps, before = np.zeros((len(frames), 4)), None
    for step, frame in zip(steps, track(footage.read(frames, (width, height)), "Surveying", len(frames)), strict=True):
        grey = frame @ np.full(3, 1 / 3, np.float32)
        now = grey, fft.rfft2((grey - grey.mean()) * window)
        step[:] = _compare(*before, *now) if before else (0, 0, 1, 0)
        before = now
    slide, correlation, change = steps[:, :2], steps[:, 2], steps[:, 3]
    usual = ndimage.rank_filter(change, -3, size=9, mode="mirror")
    cut = (change > _NOISE) & ((correlation < _UNRELATED) | (change > _JUMP * usual))
    return Camera(np.cumsum(slide * ~cut[:, None], 0) * footage.size / (width, height), np.cumsum(cut))


def _compare(
    before: np.ndarray, before_spectrum: np.ndarray, after: np.ndarray, after_spectrum: np.ndarray
) -> tuple[float, float, float, float]:
    """The slide across and down, and the correlation and root-mean-square change that remain once it is undone."""
    cross = after_spectrum * before_spectrum.conj()
    response = fft.fftshift(fft.irfft2(cross / (np.abs(cross) + 1e-3), before.shape))
    peak = np.array(np.unravel_index(response.argmax(), response.shape)) - np.array(response.shape) // 2

    def aligned(by: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shared = tuple(slice(max(0, move), side + min(0, move)) for move, side in zip(by, after.shape, strict=True))
        return by, np.roll(before, by, (0, 1))[shared], after[shared]

    # The peak may belong to a large object: the camera moved only if more pixels agree that way.
    whole, a, b = min(map(aligned, (0 * peak, peak)), key=lambda fit: np.abs(fit[1] - fit[2]).clip(max=_NOISE).mean())
    down, across = whole + _fraction_of_a_pixel(a, b)
    a, b = a - a.mean(), b - b.mean()
    return across, down, (a * b).mean() / (a.std() * b.std() + 1e-6), float(np.sqrt(np.square(a - b).mean()))


def _fraction_of_a_pixel(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Lucas and Kanade's slide, reweighted so that moving objects drop out."""
    gradients, change = np.reshape(np.gradient((before + after) / 2), (2, -1)), (before - after).ravel()
    slide = np.zeros(2, np.float32)
    for _ in range(4):
        weighted = gradients / np.square(1 + np.square(2 * (change - slide @ gradients) / _NOISE))
        slide = np.linalg.solve(weighted @ gradients.T + np.eye(2, dtype=np.float32), weighted @ change)
    return slide.clip(-1, 1)


def median_background(footage: Footage, size: tuple[int, int]) -> Pixels | None:
    """The median of frames from all through the video, or None if too few of them look like it."""
    positions = np.unique(np.linspace(0, footage.frame_count - 1, _BACKGROUND_FRAMES).astype(int))
    frames = np.stack(list(footage.read(positions, size)))
    background = np.partition(frames, len(frames) // 2, axis=0)[len(frames) // 2].copy()
    return background if len(frames) > 2 and np.mean([shows(frame, background) for frame in frames]) > 0.5 else None


def shows(frame: Pixels, background: Pixels) -> bool:
    """Whether most of a frame is this background."""
    if frame.shape != background.shape:
        return False
    difference = np.abs(frame[::4, ::4, 1].astype(np.int16) - background[::4, ::4, 1])
    return bool((difference < 3 * _NOISE).mean() > _SAME_VIEW_SHARE)

"""The frames that the detector examined, and how they hang together."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxdet.adapt.camera import Camera
from jaxdet.adapt.confidence import best_overlap
from jaxdet.boxes import Detections

_FEWEST_TO_SHOW_A_STRIDE = 8
_CLOSE_OVERLAP = 0.7
_BETTER_THAN_CHANCE = 0.75
_FASTEST_LOSS = 1.5  # Of IoU a second: what a walker loses with its own last box.
_SLOWEST_GUESS = 7.0
FIXED_SLIDE = 0.02  # Of the frame's width.


class Timeline(NamedTuple):
    """A step is a position in `frames`."""

    frames: Int[np.ndarray, " steps"]
    camera: Camera
    rate: float
    """Steps a second."""

    def step_of(self, frame: Int[np.ndarray, " boxes"]) -> Int[np.ndarray, " boxes"]:
        return np.searchsorted(self.frames, frame)

    def slide(self, step: Int[np.ndarray, " boxes"]) -> Float[np.ndarray, "boxes 4"]:
        """What the camera's motion has added to a box at each step."""
        return np.tile(self.camera.offset[step], 2)

    @property
    def linked(self) -> bool:
        return bool(self.camera.shot[-1] < len(self.frames) - 1)

    def unlinked(self) -> "Timeline":
        """Every frame as a shot of its own."""
        return self._replace(camera=self.camera._replace(shot=np.arange(len(self.frames))))


def examined_frames(boxes: Detections, stated: Int[np.ndarray, " frames"]) -> Int[np.ndarray, " steps"]:
    """The `stated` frames, less those that a stride in the boxes shows to have been skipped."""
    occupied = np.unique(boxes.frame)
    stride = np.gcd.reduce(np.diff(occupied)) if len(occupied) >= _FEWEST_TO_SHOW_A_STRIDE else 1
    return np.union1d(occupied, stated[(stated - occupied[0]) % stride == 0])


def _overlap_after(lag: int, boxes: Detections, timeline: Timeline) -> Float[np.ndarray, " boxes"]:
    step = timeline.step_of(boxes.frame)
    steady = replace(boxes, frame=step, xyxy=boxes.xyxy - timeline.slide(step))
    return best_overlap(steady, replace(steady, frame=(step + lag) % len(timeline.frames)))


def is_continuous(boxes: Detections, timeline: Timeline) -> bool:
    """Whether boxes reappear in the next frame, more than they do by chance in a distant one."""
    steps = len(timeline.frames)
    near, *far = (_overlap_after(lag, boxes, timeline).mean() for lag in (1, steps // 2, steps // 3))
    unbroken = timeline.camera.shot[-1] < steps / 2
    return bool(
        steps > 1 and unbroken and (near > _CLOSE_OVERLAP or 1 - near < _BETTER_THAN_CHANCE * (1 - np.mean(far)))
    )


def plausible_rate(boxes: Detections, timeline: Timeline) -> float:
    """The stated rate, or a lower one if objects move too fast for it, as in a folder of frames of unknown rate."""
    lag = 4
    first, later = (_overlap_after(after, boxes, timeline) for after in (1, 1 + lag))
    # The difference leaves out the detector's jitter, which is in both.
    followed = (first > 0.3) & (later > 0)
    loss = np.median((first - later)[followed]) / lag if followed.any() else 0
    return float(min(timeline.rate, max(_SLOWEST_GUESS, _FASTEST_LOSS / max(loss, 1e-6))))

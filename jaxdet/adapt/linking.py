"""Linking boxes into tracks, from frame to frame."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from jaxdet.boxes import area, group_rows, iou

PATIENCE_SECONDS = 0.25
"""How long a track waits for its next box before only `bridge_gaps` can continue it."""
MOTION_SECONDS = 0.6
"""How far back a track's velocity remembers."""
LEAST_OVERLAP = 0.35


class Sightings(NamedTuple):
    """Boxes of one class as linking sees them, with the camera's motion taken out."""

    step: Int[np.ndarray, " boxes"]
    """The position of the box's frame among those that the detector examined."""
    shot: Int[np.ndarray, " boxes"]
    xyxy: Float[np.ndarray, "boxes 4"]
    belief: Float[np.ndarray, " boxes"]
    look: Float[np.ndarray, "boxes looks"]


def centre(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def _widened(xyxy: np.ndarray) -> np.ndarray:
    """Wider boxes still overlap after a step that is long for the object's size."""
    margin = 0.15 * np.sqrt(area(xyxy))[:, None]
    return xyxy + margin * [-1, -1, 1, 1]


def _assign(gain: Float[np.ndarray, "a b"]) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = linear_sum_assignment(gain.clip(0), maximize=True)
    worthwhile = gain[rows, columns] > 0
    return rows[worthwhile], columns[worthwhile]


def link_neighbours(seen: Sightings, rate: float) -> Int[np.ndarray, " boxes"]:
    """A track for each box, by overlap with a constant-velocity guess and by colour. `rate` is steps a second."""
    track = np.arange(len(seen.step))
    # Each box carries the state of its track, and `live` holds the last box of every open track.
    state, velocity, belief = seen.xyxy.copy(), np.zeros((len(track), 2)), seen.belief.copy()
    age, live = np.zeros(len(track)), np.zeros(0, int)
    for step, rows in group_rows(seen.step):
        live = live[(step - seen.step[live] <= 1 + PATIENCE_SECONDS * rate) & (seen.shot[live] == seen.shot[rows[0]])]
        elapsed = (step - seen.step[live])[:, None]
        guess = state[live] + np.tile(velocity[live] * elapsed, 2)
        overlap = iou(_widened(guess), _widened(seen.xyxy[rows]))
        alike = seen.look[live].astype(np.float32) @ seen.look[rows].astype(np.float32).T
        # Weighing by belief keeps a track of stray boxes from taking a sure box from a sure track.
        weight = np.sqrt(np.outer(belief[live], seen.belief[rows]) + 1e-4)
        old, new = _assign((overlap * alike - LEAST_OVERLAP) * alike**2 * weight)
        last, box = live[old], rows[new]
        track[box], age[box] = track[last], age[last] + 1
        memory = np.maximum(1 / age[box], min(0.5, 1 / (MOTION_SECONDS * rate)))[:, None]
        surprise = seen.xyxy[box] - guess[old]
        state[box] = guess[old] + np.maximum(memory, 0.6) * surprise
        velocity[box] = velocity[last] + np.minimum(memory, 0.6) * centre(surprise) / elapsed[old]
        belief[box] = belief[last] + memory[:, 0] * (seen.belief[box] - belief[last])
        live = np.concatenate([np.delete(live, old), rows])
    return track

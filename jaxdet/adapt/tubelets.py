"""From tracks to tubelets: a smoothed box in every frame of a track, with its gaps filled and its ends drawn out."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import correlate1d

from jaxdet.adapt.linking import Sightings, centre
from jaxdet.boxes import ABSENT, area, group_rows

# Smoothing reaches over so many seconds, but stops at so many steps: by then the detector's jitter is gone.
CENTRE_SECONDS, CENTRE_STEPS = 0.3, 4
SIDES_SECONDS, SIDES_STEPS = 1.0, 8
EXTENSION_SECONDS = 0.8
_EXTENDED_BELIEF = 3.0  # Summed over a track, for it to go on past its ends.
_OUTLIER = 0.3  # In object sizes from the smoothed box, where a sighting keeps a quarter of its weight.


class Tubelets(NamedTuple):
    """Boxes in the order of their tracks and, within each, of time."""

    track: Int[np.ndarray, " boxes"]
    step: Int[np.ndarray, " boxes"]
    xyxy: Float[np.ndarray, "boxes 4"]
    sighting: Int[np.ndarray, " boxes"]
    """The row of the sighting in this frame, or `ABSENT`."""
    gap: Int[np.ndarray, " boxes"]
    """Steps to the track's nearest sighting."""
    beyond: Int[np.ndarray, " boxes"]
    """Steps past the track's first or last sighting."""


def gaussian(sigma: float) -> tuple[np.ndarray, np.ndarray]:
    lag = np.arange(-np.ceil(3 * sigma), np.ceil(3 * sigma) + 1)
    return lag, np.exp(-0.5 * np.square(lag / sigma))


def _local_lines(
    values: np.ndarray, weight: np.ndarray, sigma: float, stiffness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Height and slope at each step of a line fitted to the steps around. Unlike a mean, it has no lag at the ends."""
    lag, kernel = gaussian(sigma)

    def moment(of: np.ndarray, power: int) -> np.ndarray:
        return correlate1d(of, kernel * lag**power, axis=0, mode="constant")

    weight = weight[:, None]
    w0, w1, w2 = (moment(weight, power) for power in range(3))
    v0, v1 = moment(weight * values, 0), moment(weight * values, 1)
    slope = (v1 - w1 * v0 / w0) / (w2 - w1**2 / w0 + stiffness * w0 * sigma**2)
    return (v0 - slope * w1) / w0, slope


def _smooth(
    time: np.ndarray, xyxy: np.ndarray, belief: np.ndarray, rate: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centres, sides and velocities at every step from a track's first sighting, at time 0, to its last."""
    steps = np.arange(time[-1] + 1)
    shapes = np.hstack([centre(xyxy), np.log(xyxy[:, 2:] - xyxy[:, :2])])
    size = np.sqrt(area(xyxy))[:, None]
    trust, fitted = belief + 0.05, shapes
    for _ in range(2):
        # In a gap, a line between its ends stands in, with a weight that counts only where nothing else is near.
        values = np.stack([np.interp(steps, time, column) for column in fitted.T], 1)
        weight = np.full(len(steps), 0.02)
        values[time], weight[time] = shapes, trust
        centres, _ = _local_lines(values[:, :2], weight, np.clip(CENTRE_SECONDS * rate, 0.5, CENTRE_STEPS), 0.01)
        sides, _ = _local_lines(values[:, 2:], weight, np.clip(SIDES_SECONDS * rate, 0.5, SIDES_STEPS), 0.1)
        fitted = np.hstack([centres, sides])[time]
        miss = np.hstack([(shapes - fitted)[:, :2] / size, (shapes - fitted)[:, 2:] / 2])
        trust = (belief + 0.05) / (1 + np.square(miss / _OUTLIER).sum(1)) ** 2
    return centres, np.exp(sides), _local_lines(centres, weight, max(1, EXTENSION_SECONDS * rate), 0.02)[1]


def make_tubelets(
    seen: Sightings, track: Int[np.ndarray, " boxes"], shot_of_step: Int[np.ndarray, " steps"], rate: float
) -> Tubelets:
    """A track with enough behind it also goes on for a moment at each end, though never into another shot."""
    parts: list[tuple] = []
    for number, (_, rows) in enumerate(group_rows(track)):
        rows = rows[np.argsort(seen.step[rows])]
        first, time = seen.step[rows[0]], seen.step[rows] - seen.step[rows[0]]
        if len(rows) == 1:
            parts.append(([number], [first], seen.xyxy[rows], rows, [0], [0]))
            continue
        centres, sides, velocity = _smooth(time, seen.xyxy[rows], seen.belief[rows], rate)
        mass = seen.belief[rows].sum()
        reach = round(min(EXTENSION_SECONDS * rate, mass / 2)) if mass >= _EXTENDED_BELIEF else 0
        steps = np.arange(max(-first, -reach), min(time[-1] + reach + 1, len(shot_of_step) - first))
        steps = steps[shot_of_step[first + steps] == shot_of_step[first]]
        inner = steps.clip(0, time[-1])
        middle = centres[inner] + velocity[inner] * (steps - inner)[:, None]
        after = np.searchsorted(time, inner)
        gap = np.minimum(np.abs(time[after] - steps), np.abs(steps - time[(after - 1).clip(0)]))
        xyxy = np.hstack([middle - sides[inner] / 2, middle + sides[inner] / 2])
        sighting = np.where(gap == 0, rows[after], ABSENT)
        parts.append((np.full(len(steps), number), first + steps, xyxy, sighting, gap, np.abs(steps - inner)))
    return Tubelets(*map(np.concatenate, zip(*parts, strict=True)))

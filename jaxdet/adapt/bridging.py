"""Joining tracks across the gaps where an object was hidden or missed."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxdet.adapt.linking import MOTION_SECONDS, Sightings, centre
from jaxdet.boxes import group_rows

LONGEST_GAP_SECONDS = 3.0
JOIN_BAR = 6.5
LOOK_COST = 12.0
# Standard errors of a guess across a gap: in object sizes, in sizes a second, as a share of the speed, and of log-size.
_POSITION_ERROR, _SPEED_ERROR, _SPEED_SHARE, _SIZE_ERROR = 0.15, 0.25, 0.25, 0.15
_LEAST_BELIEF = 0.7  # Summed over a track, for it to be joined to another.


class _Ends(NamedTuple):
    """The first or the last moment of each track."""

    step: np.ndarray
    position: np.ndarray
    velocity: np.ndarray
    doubt: np.ndarray
    """Of the velocity, in object sizes a step."""
    sides: np.ndarray
    look: np.ndarray


def _ends(seen: Sightings, tracks: list[np.ndarray], side: int, rate: float) -> _Ends:
    def end(rows: np.ndarray) -> tuple:
        step = seen.step[rows[side]]
        rows = rows[np.abs(seen.step[rows] - step) <= 3 * MOTION_SECONDS * rate + 1]
        time = seen.step[rows] - step
        weight = np.exp(-np.abs(time) / (MOTION_SECONDS * rate)) * (seen.belief[rows] + 0.05)
        share, points = weight / weight.sum(), centre(seen.xyxy[rows])
        lag = time - share @ time
        # A line through the centres, drawn towards standing still by as much as they leave it open.
        spread = weight @ lag**2 + (0.1 * rate) ** 2
        velocity = (weight * lag) @ points / spread
        look = share @ seen.look[rows]
        sides = share @ (seen.xyxy[rows, 2:] - seen.xyxy[rows, :2])
        position = share @ points - velocity * (share @ time)
        return step, position, velocity, 0.1 / np.sqrt(spread), sides, look / np.linalg.norm(look)

    return _Ends(*map(np.array, zip(*map(end, tracks), strict=True)))


def _join_costs(tails: _Ends, heads: _Ends, i: np.ndarray, j: np.ndarray, rate: float) -> np.ndarray:
    """Minus the log-likelihood, up to a constant, that head `j` continues tail `i`."""
    gap = (heads.step[j] - tails.step[i])[:, None]
    size = np.sqrt(np.sqrt(tails.sides[i].prod(1) * heads.sides[j].prod(1)))[:, None]
    travelled = heads.position[j] - tails.position[i]
    cost = np.zeros(len(i))
    for ends, k in ((tails, i), (heads, j)):
        speed = np.linalg.norm(ends.velocity[k], axis=1, keepdims=True) / size
        drift = (_SPEED_ERROR / rate) ** 2 + ends.doubt[k, None] ** 2 + (_SPEED_SHARE * speed) ** 2
        variance = _POSITION_ERROR**2 + drift * gap**2
        miss = np.square((travelled - ends.velocity[k] * gap) / size).sum(1) / variance[:, 0]
        cost += (miss / 2 + np.log(variance[:, 0] / _POSITION_ERROR**2)) / 2
    growth = np.log(heads.sides[j] / tails.sides[i]) / _SIZE_ERROR
    # One side may change a lot, as legs open or the object is half hidden. Both at once may not.
    cost += np.square(growth).min(1) / 2 + np.square(growth).max(1) / 16
    return cost + LOOK_COST * (1 - (tails.look[i] * heads.look[j]).sum(1))


def bridge_gaps(seen: Sightings, track: Int[np.ndarray, " boxes"], rate: float) -> Int[np.ndarray, " boxes"]:
    """Join tracks whose motion, size and colour agree across a gap. Short gaps go first: they steady the motion."""
    track = track.copy()
    for share in (0.2, 0.5, 1.0):
        tracks = [rows for _, rows in group_rows(track) if seen.belief[rows].sum() >= _LEAST_BELIEF]
        if len(tracks) < 2:
            break
        tracks = sorted((rows[np.argsort(seen.step[rows])] for rows in tracks), key=lambda rows: seen.step[rows[0]])
        heads, tails = _ends(seen, tracks, 0, rate), _ends(seen, tracks, -1, rate)
        longest = max(2, share * LONGEST_GAP_SECONDS * rate)
        first, last = (np.searchsorted(heads.step, tails.step + reach, "right") for reach in (0, longest))
        i = np.repeat(np.arange(len(tracks)), last - first)
        j = np.concatenate(list(map(np.arange, first, last)))
        shot = seen.shot[[rows[0] for rows in tracks]]
        i, j = i[shot[i] == shot[j]], j[shot[i] == shot[j]]
        mass = np.array([seen.belief[rows].sum() for rows in tracks])
        # A weak track is more likely a stray than the rest of an object.
        cost = _join_costs(tails, heads, i, j, rate) + 2 / np.sqrt(np.minimum(mass[i], mass[j]))
        before: dict[int, int] = {}
        continued = set()
        for pair in np.argsort(cost)[: (cost < JOIN_BAR).sum()]:
            if i[pair] not in continued and j[pair] not in before:
                continued.add(i[pair])
                before[j[pair]] = i[pair]
        for head in sorted(before):
            track[tracks[head]] = track[tracks[before[head]][0]]
    return track

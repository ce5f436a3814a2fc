"""Linking boxes into tracks: first from frame to frame, then across longer gaps."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.optimize import linear_sum_assignment

from jaxdet.boxes import area, group_rows, iou

PATIENCE_SECONDS = 0.25
LONGEST_GAP_SECONDS = 3.0
MOTION_SECONDS = 0.6
LEAST_OVERLAP = 0.35
LOOK_POWER = 2.0
POSITION_ERROR = 0.15
SPEED_ERROR = 0.25
SPEED_SHARE = 0.25
SIZE_ERROR = 0.15
LOOK_COST = 12.0
JOIN_BAR = 6.5
LEAST_MASS = 0.7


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
        alike = (seen.look[live].astype(np.float32) @ seen.look[rows].astype(np.float32).T) ** LOOK_POWER
        # Weighing by belief keeps a track of stray boxes from taking a sure box from a sure track.
        weight = np.sqrt(np.outer(belief[live], seen.belief[rows]) + 1e-4)
        old, new = _assign((overlap * np.sqrt(alike) - LEAST_OVERLAP) * alike * weight)
        last, box = live[old], rows[new]
        track[box], age[box] = track[last], age[last] + 1
        memory = np.maximum(1 / age[box], min(0.5, 1 / (MOTION_SECONDS * rate)))[:, None]
        surprise = seen.xyxy[box] - guess[old]
        state[box] = guess[old] + np.maximum(memory, 0.6) * surprise
        velocity[box] = velocity[last] + np.minimum(memory, 0.6) * centre(surprise) / elapsed[old]
        belief[box] = belief[last] + memory[:, 0] * (seen.belief[box] - belief[last])
        live = np.concatenate([np.delete(live, old), rows])
    return track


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
        drift = (SPEED_ERROR / rate) ** 2 + ends.doubt[k, None] ** 2 + (SPEED_SHARE * speed) ** 2
        variance = POSITION_ERROR**2 + drift * gap**2
        miss = np.square((travelled - ends.velocity[k] * gap) / size).sum(1) / variance[:, 0]
        cost += (miss / 2 + np.log(variance[:, 0] / POSITION_ERROR**2)) / 2
    growth = np.log(heads.sides[j] / tails.sides[i]) / SIZE_ERROR
    cost += np.square(growth).min(1) / 2 + np.square(growth).max(1) / 16
    return cost + LOOK_COST * (1 - (tails.look[i] * heads.look[j]).sum(1))


def bridge_gaps(seen: Sightings, track: Int[np.ndarray, " boxes"], rate: float) -> Int[np.ndarray, " boxes"]:
    """Join tracks whose motion, size and colour agree across a gap. Short gaps go first: they steady the motion."""
    track = track.copy()
    for share in (0.2, 0.5, 1.0):
        tracks = [rows for _, rows in group_rows(track) if seen.belief[rows].sum() >= LEAST_MASS]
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

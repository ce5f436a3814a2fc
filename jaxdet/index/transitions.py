"""Finding cuts and gradual transitions in a run of tiny frames."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from numpy.lib.stride_tricks import sliding_window_view

from jaxdet.index.likeness import distance, unlikeness, unmoved_share

Miniatures = UInt8[np.ndarray, "frames 24 32 3"]

_VISIBLE = 4.0  # Grey levels of mean change.
_ONE_VIEW = 0.1  # Unlikeness under which two frames are the same view.
_UNRELATED = 0.2  # Unlikeness over which two frames are different scenes.
_FLASH_SECONDS = 0.3
_PAUSE_SECONDS = 0.15  # Less than this between two gradual changes is not a shot.
_SPAN_SECONDS = (0.2, 0.4, 0.8, 1.6, 2.4)
_STEPS_A_SPAN = 8
_STRAIGHT = 0.45
_PROMINENT = 1.75
_UNMOVED = 0.7


class _Change(NamedTuple):
    first: int
    middle: int
    last: int

    def covers(self, other: "_Change") -> bool:
        return self.first <= other.middle <= self.last

    @property
    def is_cut(self) -> bool:
        return self.last - self.first == 1


def find_transitions(frames: Miniatures, rate: float) -> list[int]:
    """The first frame of each new shot. A gradual transition is divided where half of its change is done."""
    if len(frames) < 2:
        return []
    frames = _without_flashes(frames, max(2, round(_FLASH_SECONDS * rate)))
    cuts = list(_cuts(frames))
    changes = [_Change(cut - 1, cut, cut) for cut in cuts]
    for start, stop in pairwise([0, *cuts, len(frames)]):
        changes += [_Change(*(start + at for at in change)) for change in _gradual(frames[start:stop], rate)]
    return _join(sorted(changes), _PAUSE_SECONDS * rate)


def _steps(frames: Miniatures) -> Float[np.ndarray, " frames"]:
    return np.concatenate([[0], distance(frames[1:], frames[:-1])])


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, reach, mode="reflect"), 2 * reach + 1)


def _without_flashes(frames: Miniatures, longest: int) -> Miniatures:
    """Paint over every brief change of brightness after which the picture comes back."""
    frames, resume = frames.copy(), 0
    brightness = frames.sum((1, 2, 3), dtype=np.uint32) / frames[0].size
    for at in (1 + np.flatnonzero(np.abs(np.diff(brightness)) > 2 * _VISIBLE)).tolist():
        away = distance(frames[at : at + longest + 1], frames[at - 1])
        back = int(away.argmin())
        returns = at >= resume and away[back] < 0.6 * away[: back + 1].max()
        if returns and unlikeness(frames[at - 1], frames[at + back]) < _ONE_VIEW:
            frames[at : at + back] = np.linspace(frames[at - 1], frames[at + back], back + 2)[1:-1]
            resume = at + back + 1
    return frames


def _cuts(frames: Miniatures) -> Iterator[int]:
    """A cut is a step that motion does not explain, between steps that it does."""
    steps = _steps(frames)
    # A converted frame rate repeats frames, which would make every real step stand out.
    near = _around(steps, 2)
    kept = np.flatnonzero(10 * steps >= np.minimum(near[:, :2].max(1), near[:, 3:].max(1)))
    usual = np.median(_around(steps[kept], 4), axis=1)
    for place in np.flatnonzero(steps[kept] > np.maximum(_VISIBLE, 1.5 * usual)).tolist():
        at = int(kept[place])
        jump = unlikeness(frames[at - 1], frames[at])
        # The sharper the step, the more alike its sides may be, as when two cameras show one scene.
        if jump > _UNRELATED * max(0.25, min(1, 1.5 * usual[place] / steps[at])):
            beside = (other for other in kept[max(place - 1, 0) : place + 2] if 0 < other != at)
            if all(jump > 3 * unlikeness(frames[other - 1], frames[other]) for other in beside):
                yield at


def _gradual(frames: Miniatures, rate: float) -> list[_Change]:
    """A dissolve, fade or wipe leads straight to an unrelated picture, and not by moving the one before."""
    spans = {min(max(2, round(seconds * rate)), len(frames) - 1) for seconds in _SPAN_SECONDS} - {0, 1}
    taken: list[_Change] = []
    for _, first, last in sorted((run for span in spans for run in _straight_runs(frames, span)), reverse=True):
        run = frames[first : last + 1]
        progress = np.maximum.accumulate(distance(run, run[0]) - distance(run, run[-1])) / distance(run[0], run[-1])
        marks = np.searchsorted(progress, np.linspace(-0.9, 0.9, 7)).tolist()
        change = _Change(first + marks[0] - 1, first + marks[3], first + marks[-1])
        if any(other.covers(change) or change.covers(other) for other in taken):
            continue
        if unlikeness(run[0], run[-1]) > _UNRELATED and unmoved_share(run[[marks[0] - 1, *marks]]) > _UNMOVED:
            taken.append(change)
    return taken


def _straight_runs(frames: Miniatures, span: int) -> Iterator[tuple[float, int, int]]:
    """Runs of `span` frames in which pixels change far, in one direction, and more than before or after."""
    stride = max(1, span // _STEPS_A_SPAN)
    sampled, length = frames[::stride], span // stride
    path = _steps(sampled).cumsum()
    direct = distance(sampled[length:], sampled[:-length])
    straightness = direct / (path[length:] - path[:-length] + 1e-3)
    merit = direct * straightness
    peaks = merit == _around(merit, length // 2).max(1)
    for at in np.flatnonzero(peaks & (direct > 3 * _VISIBLE) & (straightness > _STRAIGHT)).tolist():
        outside = sampled[[max(at - length, 0), min(at + 2 * length, len(sampled) - 1)]]
        if direct[at] > _PROMINENT * distance(outside, sampled[[at, at + length]]).min():
            yield merit[at], at * stride, (at + length) * stride


def _join(changes: list[_Change], pause: float) -> list[int]:
    """Changes with no shot between them, such as a fade out and in, are one transition. Cuts always stand."""
    groups = [changes[:1]] if changes else []
    for before, after in pairwise(changes):
        if after.first - before.last > pause:
            groups.append([])
        groups[-1].append(after)
    starts = []
    for group in groups:
        starts += [change.middle for change in group if change.is_cut] or [(group[0].middle + group[-1].middle) // 2]
    return sorted(set(starts))

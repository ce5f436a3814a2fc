"""Dividing a stream of frames into shots, and shots into moments with one keyframe each, in bounded memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from jaxdet.index.likeness import Miniature
from jaxdet.index.transitions import find_transitions

MOMENT_SECONDS = 3.0
_SHORTEST_TAIL_SECONDS = 1.0
_FADING_SECONDS = 0.5
_BLOCK_SECONDS = 16.0
_CONTEXT_SECONDS = 4.0
_RATES = (1.0, 240.0)  # Headers state absurd rates now and then.
_CHANGED = 24  # Grey levels.
_FLASHED = 16


class Glimpse(NamedTuple):
    frame: int
    seconds: float
    miniature: Miniature
    picture: np.ndarray | None = None
    """Only for the frames that may become keyframes."""


class Moment(NamedTuple):
    start: float
    end: float
    seconds: float
    """The time of the keyframe."""
    picture: np.ndarray


def mark_shots(glimpses: Iterable[Glimpse], rate: float) -> Iterator[tuple[Glimpse, bool]]:
    """Each glimpse, and whether it opens a shot. Frames are judged a block at a time, with context on both sides."""
    rate = float(np.clip(rate, *_RATES))
    block, context = round(_BLOCK_SECONDS * rate), round(_CONTEXT_SECONDS * rate)
    source = iter(glimpses)
    past: list[Miniature] = []
    waiting: list[Glimpse] = []
    while waiting := waiting + list(islice(source, block + context - len(waiting))):
        miniatures = past + [glimpse.miniature for glimpse in waiting]
        starts = {0, *find_transitions(np.stack(miniatures), rate)}
        settled = block if len(waiting) == block + context else len(waiting)
        yield from ((glimpse, at in starts) for at, glimpse in enumerate(waiting[:settled], len(past)))
        past, waiting = miniatures[: len(past) + settled][-context:], waiting[settled:]


def find_moments(glimpses: Iterable[Glimpse], rate: float) -> Iterator[Moment]:
    """Moments that cover the video without gaps. A shot too short to hold a picture joins the next."""
    choices: list[Glimpse] = []
    previous: Glimpse | None = None
    start = now = 0.0
    for glimpse, opens_shot in mark_shots(glimpses, rate):
        now = glimpse.seconds
        if choices and opens_shot:
            steady = [choice for choice in choices if choice.seconds < now - _FADING_SECONDS] if previous else []
            yield _moment(start, now, _keyframe(steady or choices, previous))
            start, choices, previous = now, [], None
        elif choices and now - start >= MOMENT_SECONDS + _SHORTEST_TAIL_SECONDS:
            count = max(1, sum(choice.seconds < start + MOMENT_SECONDS for choice in choices))
            end = choices[count].seconds if count < len(choices) else now
            previous = _keyframe(choices[:count], previous)
            yield _moment(start, end, previous)
            start, choices = end, choices[count:]
        if glimpse.picture is not None:
            choices.append(glimpse)
    if choices:
        yield _moment(start, now + 1 / rate, _keyframe(choices, previous))


def _moment(start: float, end: float, keyframe: Glimpse) -> Moment:
    assert keyframe.picture is not None
    return Moment(start, end, keyframe.seconds, keyframe.picture)


def _keyframe(choices: list[Glimpse], previous: Glimpse | None) -> Glimpse:
    """The frame with the most that the shot's previous keyframe lacks, else the middle one. Never a flash."""
    miniatures = np.stack([choice.miniature for choice in choices]).astype(np.int16)
    brightness = miniatures.mean((1, 2, 3))
    merit = -np.abs(np.arange(len(choices)) - len(choices) // 2) / len(choices)
    if previous is not None:
        merit += (np.abs(miniatures - previous.miniature).max(3) > _CHANGED).sum((1, 2))
    flashed = np.abs(brightness - np.median(brightness)) > _FLASHED
    return choices[int(np.lexsort((merit, ~flashed))[-1])]

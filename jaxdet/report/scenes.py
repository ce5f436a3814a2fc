"""Choosing the frames and crops that show the changes best, and cutting them in one pass over the video."""

import logging
from typing import NamedTuple

import numpy as np

from jaxdet.boxes import Detections
from jaxdet.media.video import Frame
from jaxdet.report.changes import NOTABLE_SHIFT, Changes, most_changed_frames, varied
from jaxdet.report.figures import clock
from jaxdet.report.pictures import Outline, crop, frame_url, outline
from jaxdet.report.run import AdaptRun

_FRAMES, _CROPS, _SECONDS_APART, _MOST_OUTLINES = 4, 12, 4, 300
_VISIBLY_MOVED_IOU = 0.9

log = logging.getLogger(__name__)


class Scene(NamedTuple):
    frame: int
    time: str
    url: str
    before: list[Outline]
    after: list[Outline]


class Tile(NamedTuple):
    frame: int
    time: str
    url: str
    box: Outline
    name: str
    note: str


def _gallery_rows(run: AdaptRun, changes: Changes) -> dict[str, list[int]]:
    # A box that crossed the line of confidence matters more than one that moved far among the hopeless.
    shift, crossed = changes.shift, changes.shown_after != changes.was_shown
    merits = {
        "raised": (shift > NOTABLE_SHIFT) * (shift + crossed),
        "lowered": (shift < -NOTABLE_SHIFT) * (crossed - shift),
        "new": changes.new * (1 + run.after.score.argsort().argsort()),
    }
    apart = min(_SECONDS_APART * run.video.fps, run.video.frame_count / 4)
    return {kind: varied(run.after, merit, _CROPS, apart) for kind, merit in merits.items()}


def _scene(run: AdaptRun, changes: Changes, frame: Frame) -> Scene:
    window = np.array([0, 0, run.video.width, run.video.height])

    def outlines(boxes: Detections, shown: np.ndarray, styles: np.ndarray) -> list[Outline]:
        rows = np.flatnonzero(shown & (boxes.frame == frame.index))[:_MOST_OUTLINES]
        return [outline(boxes.xyxy[row], window, styles[row]) for row in rows]

    styles = np.select(
        [changes.new, ~changes.was_shown, changes.overlap < _VISIBLY_MOVED_IOU], ["new", "raised", "moved"], "same"
    )
    before = outlines(run.before, changes.shown_before, np.where(changes.gone, "lowered", "same"))
    return Scene(
        frame.index,
        clock(frame.seconds),
        frame_url(frame.rgb),
        before,
        outlines(run.after, changes.shown_after, styles),
    )


def _tile(run: AdaptRun, changes: Changes, frame: Frame, row: int, kind: str, aspect: float) -> Tile:
    boxes = run.after
    url, window = crop(frame.rgb, boxes.xyxy[row], aspect)
    if kind == "new":
        note = f"score {boxes.score[row]:.3g}"
    else:
        note = f"rank {int(100 * changes.rank_before[row])} → {int(100 * changes.rank_after[row])}"
    name = boxes.class_names.get(int(boxes.class_id[row]), "")[:100]
    return Tile(frame.index, clock(frame.seconds), url, outline(boxes.xyxy[row], window, kind), name, note)


def cut_pictures(run: AdaptRun, changes: Changes) -> tuple[list[Scene], dict[str, list[Tile]]]:
    """Frames before and after, and a gallery for each of raised, lowered and new."""
    frames, galleries = most_changed_frames(run.before, run.after, changes, _FRAMES), _gallery_rows(run, changes)
    picks = [(kind, row) for kind, rows in galleries.items() for row in rows]
    sides = run.after.xyxy[:, 2:] - run.after.xyxy[:, :2]
    aspect = 3 / 4 if 2 * (sides[:, 1] > sides[:, 0]).sum() > len(sides) else 4 / 3
    scenes, tiles = [], {}
    wanted = {*frames, *(int(run.after.frame[row]) for _, row in picks)}
    for frame in run.video.frames(wanted, on_damage=log.warning):
        if frame.index in frames:
            scenes.append(_scene(run, changes, frame))
        for kind, row in picks:
            if run.after.frame[row] == frame.index:
                tiles[kind, row] = _tile(run, changes, frame, row, kind, aspect)
    return scenes, {
        kind: [tiles[kind, row] for row in rows if (kind, row) in tiles] for kind, rows in galleries.items()
    }

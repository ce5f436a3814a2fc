"""What every format's writer is given: boxes, and which of their values differ from the file that they came from."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Float

from jaxdet.boxes import ABSENT, IGNORE, Detections
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Numbering, Request
from jaxdet.formats.columns import NO_CLASS
from jaxdet.formats.names import resolve_names, shifted
from jaxdet.formats.options import FOLDER_FORMATS, Format
from jaxdet.limits import MAX_FRAMES_LISTED

if TYPE_CHECKING:
    from jaxdet.media.video import Video

log = logging.getLogger(__name__)


def number_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def pixels(values: np.ndarray) -> np.ndarray:
    """Without the noise of adding and subtracting a corner."""
    return values.round(4)


def short_scores(score: Float[np.ndarray, " boxes"], free: Bool[np.ndarray, " boxes"]) -> Float[np.ndarray, " boxes"]:
    """The free scores with as few decimals as keep every rank and every tie."""
    order = np.argsort(score)
    with np.errstate(all="ignore"):
        for decimals in (6, 9, 12):
            short = np.where(free, score.round(decimals), score)
            if np.isfinite(short).all() and np.array_equal(np.diff(short[order]) > 0, np.diff(score[order]) > 0):
                return short
    return score


@dataclass(frozen=True)
class Draft:
    path: Path
    format: Format
    boxes: Detections
    source: BoxFile | None
    """The file that `source_row` refers to, in any format."""
    video: "Video | None"
    size: tuple[int, int] | None

    @property
    def template(self) -> BoxFile | None:
        """The source, if it is in this format: whatever did not change is copied from it."""
        return (
            self.source
            if self.source and self.source.format == self.format and self.source.original is not None
            else None
        )

    def numbering(self, convention: int) -> Numbering:
        return self.template.numbering if self.template else Numbering(convention)

    @cached_property
    def _before(self) -> Detections:
        """Each box as the source had it. A box that it did not have is in frame -1."""
        known = [replace(self.source.detections, extra={})] if self.source else []
        padded = Detections.concatenate([*known, Detections.from_arrays(ABSENT, np.zeros(4), np.nan)])
        position = np.full(max(padded.source_row.max(), self.boxes.source_row.max(initial=0)) + 2, -1)
        position[padded.source_row] = np.arange(len(padded))
        return padded[position[self.boxes.source_row]]

    @cached_property
    def new(self) -> Bool[np.ndarray, " boxes"]:
        """The boxes with no row to copy."""
        changed = (self._before.frame != self.boxes.frame) | (self._before.class_id != self.boxes.class_id)
        return changed | (self.template is None)

    @cached_property
    def moved(self) -> Bool[np.ndarray, " boxes"]:
        return self.new | (self._before.xyxy != self.boxes.xyxy).any(1)

    @cached_property
    def retracked(self) -> Bool[np.ndarray, " boxes"]:
        return np.where(self.new, ABSENT, self._before.track_id) != self.boxes.track_id

    @cached_property
    def scored(self) -> bool:
        return self.source is None or self.source.scored or bool((self._before.score != self.boxes.score).any())

    @cached_property
    def rescored(self) -> Bool[np.ndarray, " boxes"]:
        """The boxes whose score is to be written."""
        had_scores = self.template is not None and self.template.scored
        return (self.new | (self._before.score != self.boxes.score) | (not had_scores)) & self.scored

    @cached_property
    def score(self) -> Float[np.ndarray, " boxes"]:
        return short_scores(self.boxes.score, self._before.score != self.boxes.score)

    @property
    def ignored(self) -> Bool[np.ndarray, " boxes"]:
        return np.asarray(self.boxes.extra.get(IGNORE, np.zeros(len(self.boxes))), bool)

    @property
    def extra(self) -> dict[str, list[Any]]:
        return {name: np.asarray(values).tolist() for name, values in self.boxes.extra.items() if name != IGNORE}

    @cached_property
    def classless(self) -> bool:
        return bool((self.boxes.class_id == ABSENT).all())

    def class_name(self, class_id: int) -> str:
        return NO_CLASS if self.classless else self.boxes.class_names.get(class_id, str(class_id))

    def listed_frames(self) -> list[int]:
        """For formats that list images: those with boxes, and the other examined ones."""
        frames, named = self.boxes.frame.tolist(), self.source.names if self.source else {}
        if self.source and named and (self.template or self.source.doubt):
            return sorted({*frames, *named})
        # A file for frame 0 shows how a folder's names count.
        first = [0] if self.format in FOLDER_FORMATS and not self.template else []
        if self.format in FOLDER_FORMATS and not self.video:
            return sorted({*frames, *named, *first})
        count = self.video.frame_count if self.video else max([*frames, *named, 0]) + 1
        if count > MAX_FRAMES_LISTED:
            raise JaxdetError(f"{self.path}: this format lists every frame, and the limit is {MAX_FRAMES_LISTED:,}")
        examined = np.flatnonzero(self.source.examined(np.arange(count))).tolist() if self.source else range(count)
        return sorted({*frames, *examined, *first})

    def names(self, frames: list[int], prefix: str = "frame_", digits: int = 6, base: int = 0) -> dict[int, str]:
        """Image names: the source's or the video's if a reader would get these frames from them, else numbered."""
        for names in self._known_names(frames):
            unique = len(set(names)) == len(frames) and None not in names
            if unique and (self.template or (self.source and self.source.doubt) or self._reads_back(names, frames)):
                return dict(zip(frames, names, strict=True))
        return {frame: f"{prefix}{self.numbering(base).numbers(frame):0{digits}}" for frame in frames}

    def _reads_back(self, names: list[str], frames: list[int]) -> bool:
        try:
            resolved = resolve_names(Request(self.path, video=self.video), names)
        except JaxdetError:
            return False
        return resolved.frames == frames and not resolved.doubt

    def _known_names(self, frames: list[int]) -> Iterator[list[Any]]:
        images = [image.stem for image in self.video.images] if self.video else []
        if self.source and not set((known := self.source.names).values()) <= set(images):
            first, stride = min(known), self.source.numbering.stride
            yield [known.get(frame) or shifted(known[first], (frame - first) // stride) for frame in frames]
        if images and max(frames, default=0) < len(images):
            yield [images[frame] for frame in frames]

    def warn(self, message: str) -> None:
        log.warning("%s: %s", self.path, message)

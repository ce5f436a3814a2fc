"""What every format's reader is given, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Bool, Int

from jaxdet.boxes import Detections
from jaxdet.formats.options import Format, ReadOptions

if TYPE_CHECKING:
    from jaxdet.media.video import Video


@dataclass(frozen=True)
class Numbering:
    """How a file's frame numbers map to the decoder's."""

    base: int = 0
    stride: int = 1
    phase: int = 0
    """The first frame that the detector saw."""

    def frames(self, numbers: Any) -> Any:
        return (numbers - self.base) * self.stride + self.phase

    def numbers(self, frames: Any) -> Any:
        return (frames - self.phase) // self.stride + self.base

    def can_say(self, frames: Int[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
        return (frames - self.phase) % self.stride == 0


@dataclass(frozen=True)
class BoxFile:
    """A file's boxes, with what it takes to answer in the same format."""

    path: Path
    format: Format
    detections: Detections
    scored: bool
    """Whether the file had scores. Without them, every score is 1."""
    numbering: Numbering = Numbering()
    covered: range | np.ndarray | None = None
    """The only frames that were looked at, where the file says so."""
    size: tuple[int, int] | None = None
    names: Mapping[int, str] = field(default_factory=dict)
    """The image name of each frame, without folder and suffix."""
    image_ids: Mapping[int, int | str] = field(default_factory=dict)
    """COCO's key of each frame."""
    doubt: str | None = None
    """Why the frame numbers are only a guess, as a message for the user."""
    has_class_ids: bool = True
    """False where classes have only names, and their ids are ours."""
    original: Any = None
    """The parsed file, in a form that only its format's module knows."""

    @property
    def stride(self) -> int:
        """The stated step between examined frames."""
        return self.covered.step if isinstance(self.covered, range) else self.numbering.stride

    def examined(self, frames: Int[np.ndarray, " frames"]) -> Bool[np.ndarray, " frames"]:
        """Whether each frame was looked at. A frame that was not is unknown, and not empty."""
        frames, covered = np.asarray(frames), self.covered
        seen = self.numbering.can_say(frames)
        if isinstance(covered, range):
            return (
                seen
                & (frames >= covered.start)
                & (frames < covered.stop)
                & ((frames - covered.start) % covered.step == 0)
            )
        return seen if covered is None else seen & np.isin(frames, covered)


@dataclass(frozen=True)
class Request:
    """One file to read, and everything known about it from outside."""

    path: Path
    options: ReadOptions = ReadOptions()
    truth: bool | None = False
    """Whether to read flags that mark objects to ignore. `None` leaves it to the look of the file."""
    video: "Video | None" = None
    reference: BoxFile | None = None
    """Another file about the same frames, which may lend its image ids, names and size."""

    @property
    def frame_base(self) -> int | None:
        return self.options.truth_frame_base if self.truth else self.options.frame_base

    @property
    def base_option(self) -> str:
        return "--truth-frame-base" if self.truth else "--frame-base"

    @property
    def stride(self) -> int:
        return 1 if self.truth else self.options.stride

    def numbering(self, convention: int) -> Numbering:
        return Numbering(convention if self.frame_base is None else self.frame_base, self.stride)

"""Which file, video and time each shot of an index is."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxdet.boxes import group_rows

Rows = Int[np.ndarray, " rows"]
_NONE = np.zeros(0, int)


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Parallel arrays with one entry a shot. A still starts and ends at 0."""

    files: list[str]
    videos: list[str]
    file: Int[np.ndarray, " shots"]
    """Positions in `files`."""
    video: Int[np.ndarray, " shots"]
    """Positions in `videos`: the file itself, or the folder of a keyframe."""
    start: Float[np.ndarray, " shots"]
    end: Float[np.ndarray, " shots"]
    keyframe: Float[np.ndarray, " shots"]
    """The time of the frame that stands for the shot."""

    def __len__(self) -> int:
        return len(self.file)

    @cached_property
    def rows_by_name(self) -> dict[str, Rows]:
        by_video = {self.videos[number]: rows for number, rows in group_rows(self.video)}
        return by_video | {self.files[number]: rows for number, rows in group_rows(self.file)}

    def of_file(self, name: str) -> Rows:
        return self.rows_by_name.get(name, _NONE)

    def in_files(self, names: Iterable[str]) -> Bool[np.ndarray, " shots"]:
        mask = np.zeros(len(self), bool)
        mask[np.concatenate([_NONE, *map(self.of_file, names)])] = True
        return mask

    def during(self, name: str, start: float, end: float) -> Rows:
        """The shots of a file whose keyframe is in a span; if there are none, the shot at its middle."""
        rows = self.of_file(name)
        inside = (self.keyframe[rows] >= start) & (self.keyframe[rows] < end)
        if inside.any():
            return rows[inside]
        middle = start if np.isinf(end) else (start + end) / 2
        return rows[(self.start[rows] <= middle) & (middle <= self.end[rows])][-1:]

    def place(self, row: int) -> tuple[str, float, float]:
        return self.files[self.file[row]], float(self.start[row]), float(self.end[row])

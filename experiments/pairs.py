"""The video and detector pairs of a data folder: one subfolder a video, with `video.mp4`, `gt.txt` and `det-*.txt`."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from jaxdet import Detections, open_video, read_boxes
from jaxdet.adapt.crops import Footage
from jaxdet.files import atomic_path
from jaxdet.jobs.footage import footage_of

T = TypeVar("T")
GROUPS = {"acf": "classic", "dpm": "classic", "frcnn": "deep", "sdp": "deep"}


class Pair(NamedTuple):
    video: str
    detector: str
    footage: Footage
    boxes: Detections
    truth: Detections

    @property
    def name(self) -> str:
        return f"{self.video} {self.detector}"

    @property
    def group(self) -> str:
        return GROUPS.get(self.detector, self.detector)


def read_pairs(data: Path, groups: Sequence[str] = ()) -> list[Pair]:
    def every() -> Iterator[Pair]:
        for path in sorted(data.glob("*/det-*.txt")):
            footage = footage_of(open_video(path.parent / "video.mp4"))
            truth = read_boxes(path.parent / "gt.txt", truth=True).detections
            yield Pair(path.parent.name, path.stem.removeprefix("det-"), footage, read_boxes(path).detections, truth)

    pairs = sorted((pair for pair in every() if not groups or pair.group in groups), key=lambda pair: pair.group)
    if not pairs:
        raise SystemExit(f"{data}: has no VIDEO/det-*.txt")
    return pairs


def kept_in(path: Path, compute: Callable[[], T]) -> T:
    """Compute once, so that an experiment resumes. Delete its output folder to start afresh."""
    if not path.exists():
        result = compute()
        with atomic_path(path) as scratch:
            scratch.write_bytes(pickle.dumps(result))
    return pickle.loads(path.read_bytes())


def group_means(pairs: Sequence[Pair], values: Sequence[float]) -> dict[str, float]:
    groups = np.array([pair.group for pair in pairs])
    return {str(group): float(np.mean(np.array(values)[groups == group])) for group in dict.fromkeys(groups)}


def markdown(rows: Mapping[str, Mapping[str, float]]) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [["", *columns], ["---", *["---:"] * len(columns)]]
    lines += [[name, *(f"{row[key]:.1f}" if key in row else "" for key in columns)] for name, row in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)

"""`jaxdet shots`: where each shot of a video begins and ends."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxdet.files import refuse_overwrite
from jaxdet.formats.spreadsheet import write_csv
from jaxdet.index import likeness
from jaxdet.index.moments import Glimpse, mark_shots
from jaxdet.media.decoding import OnDamage
from jaxdet.media.video import Converter, Video, open_video
from jaxdet.progress import track

_PICTURES_A_SECOND = 3


class Shot(NamedTuple):
    file: str
    first_frame: int
    last_frame: int
    start: float
    end: float
    """When the next shot starts."""


def find_shots(
    videos: Path | str | Sequence[Path | str], out: Path | str | None = None, *, fps: float | None = None
) -> list[Shot]:
    """Divide videos at their cuts and gradual transitions.

    Args:
        videos: Video files or folders of frames.
        out: Also write the shots to this CSV file.
        fps: Frames a second, in place of a file's own timing.
    """
    paths = [Path(videos)] if isinstance(videos, Path | str) else [Path(video) for video in videos]
    refuse_overwrite([] if out is None else [Path(out)], paths)
    shots = [shot for video in [open_video(path, fps) for path in paths] for shot in _shots_of(video)]
    if out is not None:
        write_csv(Path(out), Shot._fields, shots)
    return shots


def read_glimpses(
    video: Video, picture_size: tuple[int, int] | None = None, on_damage: OnDamage | None = None
) -> Iterator[Glimpse]:
    """One decode: a miniature of every frame and, given a (width, height), a few pictures a second."""
    shrink, enlarge = Converter(video, (likeness.WIDTH, likeness.HEIGHT)), Converter(video, picture_size)
    due = 0.0
    for frame, seconds, picture in video.pictures(on_damage):
        if picture_size and seconds >= due:
            due = seconds + 1 / _PICTURES_A_SECOND - 1e-3
            yield Glimpse(frame, seconds, shrink(picture), enlarge(picture))
        else:
            yield Glimpse(frame, seconds, shrink(picture))


def _shots_of(video: Video) -> list[Shot]:
    starts = []
    for glimpse, opens_shot in mark_shots(track(read_glimpses(video), video.path.name), video.fps):
        if opens_shot:
            starts.append((glimpse.frame, glimpse.seconds))
    stops = [*starts[1:], (glimpse.frame + 1, glimpse.seconds + 1 / video.fps)]
    return [
        Shot(str(video.path), first, stop - 1, round(start, 4), round(end, 4))
        for (first, start), (stop, end) in zip(starts, stops, strict=True)
    ]

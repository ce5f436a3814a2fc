"""`jaxdet adapt` over a folder of videos."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from jaxdet.errors import JaxdetError
from jaxdet.files import visible_files
from jaxdet.jobs.adapt import AdaptResult, adapt_video
from jaxdet.jobs.cluster import on_cluster
from jaxdet.media.images import IMAGE_SUFFIXES
from jaxdet.media.video import VIDEO_SUFFIXES


def is_video_folder(path: Path) -> bool:
    """A folder of frames may hold a stray video, and a folder of videos a cover for each."""
    if not path.is_dir() or (path / "seqinfo.ini").exists():
        return False
    return len(visible_files(path, VIDEO_SUFFIXES)) >= max(1, len(visible_files(path, IMAGE_SUFFIXES)))


def adapt_folder(
    folder: Path | str, out: Path | str, detections: Path | str | None = None, *, ray: str | None = None, **options: Any
) -> Iterator[AdaptResult | JaxdetError]:
    """Adapt each video of a folder on its own, yielding its result or why it failed. Nothing runs until you iterate.

    Args:
        folder: Holds the videos.
        out: Gets one subfolder a video, named after it.
        detections: A folder with a file or folder of boxes for each video, named as it is but for the suffix.
        ray: The address of a Ray cluster whose nodes see the same paths.
        **options: As for `adapt_video`.
    """
    if options.get("truth"):
        raise JaxdetError(f"{folder}: is a folder of videos, and --truth is for one video")
    videos = visible_files(Path(folder).absolute(), VIDEO_SUFFIXES)
    if not videos or len({video.stem.casefold() for video in videos}) < len(videos):
        raise JaxdetError(f"{folder}: must hold videos, whose names differ in more than suffix and letter case")
    given = None if detections is None else list(Path(detections).absolute().iterdir())
    one = partial(_adapt_one, out=Path(out).absolute(), given=given, options=options)
    for video, result in zip(videos, on_cluster(ray, one, videos) if ray else map(one, videos), strict=True):
        yield result or JaxdetError(f"{video}: every worker that tried it died")


def _adapt_one(video: Path, out: Path, given: list[Path] | None, options: dict[str, Any]) -> AdaptResult | JaxdetError:
    boxes = [
        path
        for path in given or ()
        if (path.name if path.is_dir() else path.stem) == video.stem
        and path.suffix.lower() not in VIDEO_SUFFIXES | IMAGE_SUFFIXES
    ]
    if given is not None and len(boxes) != 1:
        return JaxdetError(f"{video}: expected one file of boxes named {video.stem}.*, found {len(boxes)}")
    try:
        return adapt_video(video, out / video.stem, boxes[0] if boxes else None, **options)
    except JaxdetError as error:
        return error

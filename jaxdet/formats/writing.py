"""Writing boxes in a chosen format, or as an answer to the file that they came from."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.files import atomic_path
from jaxdet.folders import write_folder
from jaxdet.formats import coco, cvat_writing, mot, supervision_json, tabular, ultralytics, voc
from jaxdet.formats.boxfile import BoxFile
from jaxdet.formats.columns import check_boxes
from jaxdet.formats.documents import collector_paused
from jaxdet.formats.draft import Draft
from jaxdet.formats.options import FOLDER_FORMATS, Format

if TYPE_CHECKING:
    from jaxdet.media.video import Video

_WRITERS: dict[Format, Callable[[Draft], bytes | dict[str, bytes]]] = {
    "mot": mot.write,
    "csv": tabular.write,
    "coco": coco.write,
    "coco-results": coco.write,
    "supervision-json": supervision_json.write,
    "ultralytics": ultralytics.write,
    "voc": voc.write,
    "cvat": cvat_writing.write,
}
_BY_SUFFIX: dict[str, Format] = {".txt": "mot", ".csv": "csv", ".json": "coco", ".xml": "cvat"}


def format_of(path: Path) -> Format:
    """The format that an output's suffix stands for."""
    if path.suffix.lower() not in _BY_SUFFIX:
        raise JaxdetError(
            f"{path}: end the name in .txt (MOTChallenge), .csv, .json (COCO) or .xml (CVAT); "
            "`jaxdet convert --format` has the other formats"
        )
    return _BY_SUFFIX[path.suffix.lower()]


def output_path(folder: Path, like: BoxFile | None = None) -> Path:
    """Where an answer to `like` goes: `detections` with its suffix, or a folder of that name."""
    if like is None:
        return folder / "detections.csv"
    if like.format in FOLDER_FORMATS:
        return folder / "detections"
    return folder / f"detections{like.path.suffix.lower() or '.txt'}"


@collector_paused()
def write_boxes(
    path: Path | str,
    detections: Detections,
    like: BoxFile | None = None,
    video: "Video | None" = None,
    format: Format | None = None,
    size: tuple[int, int] | None = None,
) -> None:
    """Write boxes atomically, in their order where the format has one.

    Args:
        path: The file or folder to write.
        detections: The boxes.
        like: The file that their `source_row` refers to. In its own format, all that did not change is copied.
        video: The boxes' video, for formats that list frames or need their size.
        format: By default that of `like`, else the one that the suffix stands for.
        size: The frames' width and height, if there is no video.
    """
    path = Path(path)
    format = format or (like.format if like else format_of(path))
    check_boxes(detections, lambda row: f"{path}, box {row}")
    size = (video.width, video.height) if video else size or (like.size if like else None)
    if like and like.format == format:
        # A file that counts only examined frames has no number for the others.
        detections = detections[like.numbering.can_say(detections.frame)]
    content = _WRITERS[format](Draft(path, format, detections, like, video, size))
    if isinstance(content, dict):
        write_folder(path, content)
    else:
        with atomic_path(path) as scratch:
            scratch.write_bytes(content)

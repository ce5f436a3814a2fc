"""Reading boxes in whichever format a file or folder turns out to be."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from jaxdet.errors import JaxdetError
from jaxdet.files import natural_key, visible_files
from jaxdet.formats import coco, cvat, mot, supervision_json, tabular, ultralytics, voc
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.documents import collector_paused, read_json, read_text, read_xml
from jaxdet.formats.fit import check_fit
from jaxdet.formats.grid import Grid, find_grid
from jaxdet.formats.options import ReadOptions
from jaxdet.formats.table import NUMBER, Table
from jaxdet.limits import MAX_FRAME_NUMBER, MAX_STRIDE, MAX_TABLE_BYTES

if TYPE_CHECKING:
    from jaxdet.media.video import Video


def _read_folder(request: Request) -> BoxFile:
    for folder in (request.path / "labels", request.path / "Annotations", request.path):
        if folder.is_dir():
            files = sorted(visible_files(folder, {".txt", ".xml"}), key=natural_key)
            if pages := [file for file in files if file.suffix.lower() == ".xml"]:
                return voc.read(replace(request, path=folder), pages)
            labels = [file for file in files if file.name != ultralytics.CLASSES_FILE]
            numbered = [file for file in labels if re.search("[0-9]", file.stem)]
            # Ultralytics leaves an empty folder where it found nothing.
            if files or not any(not path.name.startswith(".") for path in folder.iterdir()):
                return ultralytics.read(
                    replace(request, path=folder), numbered if 2 * len(numbered) > len(labels) else labels
                )
    raise JaxdetError(f"{request.path}: no Ultralytics .txt or Pascal VOC .xml files in this folder")


def _read_json(request: Request) -> BoxFile:
    document = read_json(request.path)
    if isinstance(document, list) and document and isinstance(document[0], dict) and "bbox" not in document[0]:
        return supervision_json.read(request, document)
    return coco.read(request, document)


def _read_xml(request: Request) -> BoxFile:
    root = read_xml(request.path)
    if root.tag != "annotations":
        raise JaxdetError(f"{request.path}: not CVAT XML; for Pascal VOC, give the folder")
    return cvat.read(request, root)


def _has_plain_title(grid: Grid) -> bool:
    """Neither a header that we do not know nor a broken row may pass for a title above MOTChallenge rows."""
    separator = grid.layout.separator
    for line in grid.layout.title.splitlines():
        cells = [cell for cell in line.split(separator) if cell.strip()]
        is_wide = len(cells) == grid.cells.shape[1] if separator == " " else len(cells) >= 5
        if not line.startswith("#") and (is_wide or (len(cells) > 1 and all(map(NUMBER.fullmatch, cells)))):
            return False
    return True


def _read_table(request: Request) -> BoxFile:
    path = request.path
    grid = find_grid(path, tabular.is_header, mot.is_row)
    if grid and (grid.header or _has_plain_title(grid)):
        return (tabular if grid.header else mot).read(request, Table(path, *grid))
    if grid or read_text(path, MAX_TABLE_BYTES)[0].strip(" \t\r\n,;"):
        raise JaxdetError(f"{path}: neither MOTChallenge rows nor a header with {', '.join(tabular.HEADER[:6])}")
    kind = tabular if path.suffix.lower() == ".csv" else mot
    return kind.read(request, kind.blank(path))


@collector_paused()
def load(request: Request) -> BoxFile:
    """A file's boxes, even if its frame numbers or its size are in doubt."""
    path, options = request.path, request.options
    if not 1 <= options.stride <= MAX_STRIDE or min(options.frame_size or [1]) < 1:
        raise JaxdetError(f"--stride must be from 1 to {MAX_STRIDE}, and --frame-size at least 1 by 1")
    if abs(request.frame_base or 0) > MAX_FRAME_NUMBER**1.5:
        raise JaxdetError(f"{request.base_option} is too large")
    if not path.exists():
        raise JaxdetError(f"{path}: no such file or folder")
    if options.coco_images and not request.truth and path.suffix.lower() == ".json":
        images = read_boxes(options.coco_images, replace(options, coco_images=None), request.video, truth=True)
        request = replace(request, reference=images)
    readers = {".json": _read_json, ".xml": _read_xml}
    try:
        return (_read_folder if path.is_dir() else readers.get(path.suffix.lower(), _read_table))(request)
    except KeyError as error:
        raise JaxdetError(f"{path}: {error} is missing, which this format needs") from error
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise JaxdetError(
            f"{path}: a value is not of the kind that this format has there ({str(error)[:80]})"
        ) from error


def require_size(boxes: BoxFile) -> None:
    if boxes.format == "ultralytics" and boxes.size is None and len(boxes.detections):
        raise JaxdetError(f"{boxes.path}: its boxes are fractions of the frame; give --video or --frame-size W H")


def read_boxes(
    path: Path | str, options: ReadOptions = ReadOptions(), video: "Video | None" = None, truth: bool = False
) -> BoxFile:
    """Read a file or folder of boxes in any format that jaxdet knows.

    Args:
        path: The file, or a folder of Ultralytics labels or Pascal VOC annotations.
        options: What the file cannot say about itself.
        video: The boxes' video. It supplies size and image names, and boxes that do not fit it are refused.
        truth: Read it as ground truth, with `detections.extra["ignore"]` for objects that count neither way.
    """
    request = Request(Path(path), options, truth, video)
    boxes = load(request)
    if boxes.doubt:
        raise JaxdetError(boxes.doubt)
    require_size(boxes)
    if video:
        check_fit(boxes.detections, video, str(path), boxes.size, request.base_option)
    return boxes

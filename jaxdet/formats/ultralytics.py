"""Ultralytics label folders: a text file a frame, with rows of class, centre and size from 0 to 1, score and id."""

import logging
import re
from pathlib import Path

import numpy as np

from jaxdet.boxes import ABSENT, group_rows
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.columns import NO_CLASS, Where, record, refuse_rows, to_numbers
from jaxdet.formats.documents import read_lines, read_text, to_xml_text
from jaxdet.formats.draft import Draft, number_text
from jaxdet.formats.names import choose_sequence, file_name, resolve_names, videos_of
from jaxdet.limits import MAX_TABLE_BYTES

CLASSES_FILE = "classes.txt"
_SIZE_FILE = ".frame_size"
_VIDEO_NAME = re.compile(r".*_[1-9][0-9]*", re.DOTALL)
# IoU does not change with the size, so two folders can be compared without knowing it.
_STAND_IN_SIZE = (1000, 1000)
_MOST_CLASSES = 100_000

log = logging.getLogger(__name__)


def _frame_size(request: Request) -> tuple[int, int] | None:
    if request.video:
        return request.video.width, request.video.height
    if request.options.frame_size is None and (note := request.path / _SIZE_FILE).is_file():
        width, height = map(int, read_lines(note))
        return width, height
    return request.options.frame_size or (request.reference.size if request.reference else None)


def _sixth_is_id(request: Request, values: np.ndarray, frames: np.ndarray) -> bool:
    if request.options.sixth_column:
        return request.options.sixth_column == "id"
    if (values != values.round()).any() or values.max() <= 1:
        return False
    if values.min() < 0 or len(np.unique(np.c_[frames, values], axis=0)) < len(values):
        raise JaxdetError(f"{request.path}: the sixth column could be a score or a track id; give --sixth-column")
    log.warning(
        "%s: the sixth column has only whole numbers, so it is read as track ids; see --sixth-column", request.path
    )
    return True


def _values(rows: list[list[str]], where: Where) -> np.ndarray:
    widths = np.array([len(row) for row in rows])
    # A tracker leaves the id out in frames where it has no track yet.
    width = int(widths.max(initial=5))
    other_task = "not a row of class, centre, size, score and id; polygons, rotated boxes and poses are not read"
    refuse_rows((widths < 5) | (widths > 7) | (widths < width - 1), where, other_task)
    cells = [cell for row in rows for cell in (*row, *[""] * (width - len(row)))]
    values = to_numbers(cells, lambda cell: where(cell // width), "a value", ABSENT).reshape(-1, width)
    refuse_rows(~np.isfinite(values), where, "a value is NaN or infinite")
    refuse_rows(values[:, 6:] != values[:, 6:].round(), where, other_task)
    refuse_rows(np.abs(values[:, 1:5]) > 4, where, "these are not fractions of the frame, as Ultralytics writes them")
    return values


def read(request: Request, files: list[Path]) -> BoxFile:
    keep = choose_sequence(request, videos_of(request, [file.stem for file in files]))
    files = [file for file, chosen in zip(files, keep, strict=True) if chosen]
    names = [file.stem for file in files]
    resolved = resolve_names(request, names, 1 if all(map(_VIDEO_NAME.fullmatch, names)) else None)
    places, rows, frames = [], [], []
    for frame, file in zip(resolved.frames, files, strict=True):
        for line, text in enumerate(read_text(file, MAX_TABLE_BYTES)[0].splitlines(), 1):
            if cells := text.split():
                places.append((file, line))
                rows.append(cells)
                frames.append(frame)

    def where(row: int) -> str:
        return "{}, line {}".format(*places[row])

    values, size = _values(rows, where), _frame_size(request)
    short = np.array([len(row) < values.shape[1] for row in rows], bool)
    only_id = values.shape[1] == 6 and _sixth_is_id(request, values[~short, 5], np.array(frames)[~short])
    score = values[:, 5] if values.shape[1] > 5 and not only_id else None
    refuse_rows(short & (values.shape[1] == 6 and not only_id), where, "the score is missing")
    xyxy = np.hstack([values[:, 1:3] - values[:, 3:5] / 2, values[:, 1:3] + values[:, 3:5] / 2])
    classes = read_lines(request.path / CLASSES_FILE) if (request.path / CLASSES_FILE).is_file() else []
    class_names = {key: name for key, name in enumerate(classes) if name not in ("", str(key))}
    track_id = values[:, -1] if only_id or values.shape[1] == 7 else ABSENT
    boxes = record(
        request, where, frames, xyxy * np.tile(size or _STAND_IN_SIZE, 2), score, values[:, 0], class_names, track_id
    )
    named = dict(zip(resolved.frames, names, strict=True))
    return BoxFile(
        request.path,
        "ultralytics",
        boxes,
        score is not None,
        resolved.numbering,
        None,
        size,
        named,
        doubt=resolved.doubt,
        original=rows,
    )


def write(draft: Draft) -> dict[str, bytes]:
    boxes, size = draft.boxes, draft.size
    if size is None:
        raise JaxdetError(f"{draft.path}: Ultralytics labels are fractions of the frame; give --video or --frame-size")
    if (left_out := draft.ignored).any():
        draft.warn(f"this format cannot mark objects to ignore, so {left_out.sum()} of them are left out")
    corners = boxes.xyxy / np.tile(size, 2)
    fractions = np.hstack([(corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]]).round(8).tolist()
    # Six columns that end in whole numbers would read as ids.
    with_ids = (
        (boxes.track_id != ABSENT).any()
        or draft.scored
        and (draft.score == draft.score.round()).all()
        and draft.score.max(initial=0) > 1
    )
    with_scores = draft.scored or with_ids and not draft.template
    classes, scores, tracks = boxes.class_id.tolist(), draft.score.tolist(), boxes.track_id.tolist()

    def line(row: int) -> str:
        old = draft.template.original[boxes.source_row[row]] if draft.template and not draft.new[row] else []
        cells = old[:1] or [str(0 if draft.classless else classes[row])]
        cells.extend(map(number_text, fractions[row]) if draft.moved[row] else old[1:5])
        if with_scores:
            cells.append(number_text(scores[row]) if draft.rescored[row] or not draft.scored else old[5])
        return " ".join([*cells, str(tracks[row])] if with_ids else cells) + "\n"

    stem = "video" if draft.video is None else draft.video.path.stem
    rows = dict(group_rows(boxes.frame))
    frames = draft.listed_frames()
    files = {
        file_name(name, ".txt"): "".join(line(row) for row in rows.get(frame, ()) if not left_out[row]).encode()
        for frame, name in draft.names(frames, f"{stem}_", digits=1, base=1).items()
    }
    last_class = max(boxes.class_names, default=ABSENT)
    if draft.classless or 0 <= last_class < _MOST_CLASSES:
        names = [NO_CLASS] if draft.classless else map(draft.class_name, range(last_class + 1))
        files[CLASSES_FILE] = "".join(to_xml_text(name).replace("\n", "_x000A_") + "\n" for name in names).encode()
    return files | {_SIZE_FILE: "{}\n{}\n".format(*size).encode()}

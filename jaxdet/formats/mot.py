"""MOTChallenge text: frame, id, left, top, width, height, score or flag, and more. Frames and pixels count from 1."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.cells import edit_table, table_bytes
from jaxdet.formats.columns import record, whole, xywh_to_xyxy, xyxy_to_xywh
from jaxdet.formats.documents import read_lines
from jaxdet.formats.draft import Draft, pixels
from jaxdet.formats.grid import COMMA_HINT, TEXT
from jaxdet.formats.table import NUMBER, Table

_BOX = ("left", "top", "width", "height")
_COLUMNS = ("frame", "id", *_BOX, "score", "class", "visibility")
_PEDESTRIAN = 1
# Beside pedestrians: people on vehicles, static people, distractors and reflections.
_PERSON_LIKE = (_PEDESTRIAN, 2, 7, 8, 12)
_LEAST_VISIBILITY = 0.5

log = logging.getLogger(__name__)


def is_row(cells: list[str]) -> bool:
    """One bad cell still makes a row, so that it is reported and not passed over as a title."""
    numeric = [bool(NUMBER.fullmatch(cell)) for cell in cells if cell.strip()][:6]
    return numeric.count(True) >= 4 and numeric.count(False) <= 1


def blank(path: Path) -> Table:
    return Table(path, np.empty((0, 10), TEXT), np.empty(0, np.int64))


def _name_columns(table: Table) -> tuple[Table, int]:
    """The table with named columns, and their number without empty ones at either side."""
    start, stop = 0, table.cells.shape[1]
    while len(table) and not table.filled(start):
        start += 1
    while len(table) and not table.filled(stop - 1):
        stop -= 1
    if (width := stop - start) < 6:
        raise JaxdetError(
            f"{table.where(0)}: {width} columns, where MOTChallenge has frame, id, left, top, width, height and "
            "score; for Ultralytics labels give their folder"
        )
    uneven = width > 10 or (table.cells[:, stop - 1] == "").any()
    if (
        uneven
        and table.layout.separator == ","
        and not (np.strings.find(table.cells, ".") >= 0).any()
        and not (np.strings.find(table.cells, ",") >= 0).any()
    ):
        raise JaxdetError(f"{table.where(0)}: rows of up to {width} whole numbers are not MOTChallenge; {COMMA_HINT}")
    # Only files of nine columns have class and visibility: in those of ten, they are world coordinates.
    names = _COLUMNS[: 9 if width == 9 else min(width, 7)]
    return replace(table, columns={name: column for column, name in enumerate(names, start)}), width


def read(request: Request, table: Table) -> BoxFile:
    table, width = _name_columns(table)
    values = table.numbers(*_COLUMNS[: min(width, 7)])
    score = values[:, 6] if width > 6 else None
    looks_like_truth = score is not None and np.isin(score, (0, 1)).all() and (values[:, 1] >= 0).all()
    is_truth = bool(looks_like_truth) if request.truth is None else request.truth
    ignore = (values[:, 6:] == 0).any(1) & is_truth
    keep = np.ones(len(table), bool)
    classes, names = np.full(len(table), -1.0), {}
    if width == 9 and (labels := request.path.with_name("labels.txt")).is_file():
        classes, names = table.numbers("class")[:, 0], dict(enumerate(read_lines(labels), 1))
    elif width == 9 and is_truth and (kinds := table.numbers("class", "visibility"))[:, 0].max() >= _PEDESTRIAN:
        keep = np.isin(kinds[:, 0], _PERSON_LIKE)
        ignore |= (kinds[:, 0] != _PEDESTRIAN) | ((kinds[:, 1] >= 0) & (kinds[:, 1] < _LEAST_VISIBILITY))
        if request.truth is None and not keep.all():
            log.warning("%s: left out %d rows of vehicles and occluders, as AP does", request.path, (~keep).sum())
    numbering = request.numbering(1)
    frames = numbering.frames(whole(values[:, 0], table.where, "the frame"))
    xyxy = xywh_to_xyxy(values[:, 2:6] - [1, 1, 0, 0])
    boxes = record(request, table.where, frames, xyxy, score, classes, names, values[:, 1], ignore)
    scored = score is not None and not (is_truth and (width == 9 or score.all()))
    return BoxFile(request.path, "mot", boxes[keep], scored, numbering, original=table)


def write(draft: Draft) -> bytes:
    boxes, table = draft.boxes, draft.template.original if draft.template else blank(draft.path)
    if not len(table):
        # A row to go by, so that new boxes get -1 in all ten columns.
        columns = {name: column for column, name in enumerate(_COLUMNS[:7])}
        table = replace(table, cells=np.full((1, 10), "-1", TEXT), columns=columns)
    xywh = pixels(xyxy_to_xywh(boxes.xyxy) + [1, 1, 0, 0])
    edits = {
        "frame": (draft.new, draft.numbering(1).numbers(boxes.frame)),
        "id": (draft.retracked, boxes.track_id),
        **{name: (draft.moved, xywh[:, column]) for column, name in enumerate(_BOX)},
        "score": (draft.rescored | draft.new, np.where(draft.ignored & draft.new, 0.0, draft.score)),
    }
    if draft.template and draft.template.detections.class_names:
        edits["class"] = (draft.new, boxes.class_id)
    elif len(np.unique(boxes.class_id)) > 1:
        draft.warn("MOTChallenge has no column for classes, so they are left out; .csv and .json keep them")
    mark = table.decimal_mark(*(name for name in (*_BOX, "score") if name in table.columns))
    return table_bytes(edit_table(table, draft, edits, mark))

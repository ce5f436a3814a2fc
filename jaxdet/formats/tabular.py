"""Tables of boxes with a header: our CSV and supervision's. Frames and pixels count from 0."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxdet.boxes import ABSENT, IGNORE, class_key
from jaxdet.errors import JaxdetError
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.cells import Edits, edit_table, table_bytes
from jaxdet.formats.columns import number_classes, record, to_flags, whole, xywh_to_xyxy, xyxy_to_xywh
from jaxdet.formats.draft import Draft, pixels
from jaxdet.formats.grid import TEXT
from jaxdet.formats.table import NUMBER, Table, name_columns, names_all

HEADER = ("frame", "x_min", "y_min", "x_max", "y_max", "confidence", "class_id", "class_name")
_CORNERS, _CORNER_AND_SIZE = HEADER[1:5], ("x_min", "y_min", "width", "height")
_ALIASES = {
    "frame": ("frame_index", "frame_idx", "frame_number", "frame_num", "frame_no", "frame_id"),
    "x_min": ("x1", "left", "xtl", "bb_left"),
    "y_min": ("y1", "top", "ytl", "bb_top"),
    "x_max": ("x2", "right", "xbr"),
    "y_max": ("y2", "bottom", "ybr"),
    "width": ("w", "bb_width"),
    "height": ("h", "bb_height"),
    "confidence": ("score", "conf", "confidence_score", "probability", "prob"),
    "class_id": ("category_id", "label_id", "class", "cls"),
    "class_name": ("category_name", "label", "name", "category"),
    "tracker_id": ("track_id", "object_id", "id"),
    IGNORE: ("iscrowd", "difficult"),
}

log = logging.getLogger(__name__)


def is_header(cells: list[str]) -> bool:
    return names_all(cells, ("x_min", "y_min"), _ALIASES)


def blank(path: Path) -> Table:
    columns = {name: column for column, name in enumerate(HEADER)}
    return Table(path, np.empty((0, len(HEADER)), TEXT), np.empty(0, np.int64), HEADER, columns=columns)


def _box_columns(table: Table) -> tuple[str, ...]:
    for names in (_CORNERS, _CORNER_AND_SIZE):
        if set(names) <= table.columns.keys():
            return names
    raise JaxdetError(f"{table.path}: needs the columns x_min, y_min and either x_max, y_max or width, height")


def _classes(table: Table) -> tuple[np.ndarray, dict[int, str], bool]:
    """Ids, their names, and whether the ids are the file's."""
    labels = table.text("class_id") if table.has("class_id") else []
    names = table.text("class_name") if table.has("class_name") else []
    if labels and all(NUMBER.fullmatch(label) for label in set(labels) - {""}):
        ids = whole(
            np.nan_to_num(table.numbers("class_id", allow_empty=True)[:, 0], nan=ABSENT), table.where, "class_id"
        )
        pairs = {(key, name) for key, name in zip(ids.tolist(), names, strict=False) if name}
        if len(dict(pairs)) == len({(key, class_key(name)) for key, name in pairs}) and ABSENT not in dict(pairs):
            return ids, dict(sorted(pairs)), True
    ids, by_id = number_classes(names or labels or [""] * len(table))
    return ids, by_id, not by_id


def read(request: Request, table: Table) -> BoxFile:
    columns = name_columns(table.path, table.header, _ALIASES)
    if (asked := request.options.frame_column) and asked.casefold() in columns:
        columns["frame"] = columns[asked.casefold()]
    table = replace(table, columns=columns)
    if "frame" not in columns and len(table):
        raise JaxdetError(f"{table.path}: no column named {asked or 'frame'}; name the frame's with --frame-column")
    box, scored = _box_columns(table), table.has("confidence")
    frame = ["frame"] if "frame" in columns else ["x_min"]
    values = table.numbers(*frame, *box, *["confidence"] * scored)
    numbering = request.numbering(0)
    frames = numbering.frames(whole(values[:, 0], table.where, "the frame"))
    if request.frame_base is None and frames.min(initial=1) == 1 and "bb_left" in "".join(table.header).lower():
        log.warning(
            "%s: under a header, frames count from 0; if these count from 1, give %s 1", table.path, request.base_option
        )
    class_id, class_names, has_class_ids = _classes(table)
    tracks = table.numbers("tracker_id", allow_empty=True)[:, 0] if _has_track_ids(table) else np.nan
    boxes = record(
        request,
        table.where,
        frames,
        values[:, 1:5] if box == _CORNERS else xywh_to_xyxy(values[:, 1:5]),
        values[:, 5] if scored else None,
        class_id,
        class_names,
        np.nan_to_num(tracks, nan=ABSENT),
        to_flags(table.text(IGNORE)) if IGNORE in columns else False,
    )
    return BoxFile(request.path, "csv", boxes, scored, numbering, has_class_ids=has_class_ids, original=table)


def _has_track_ids(table: Table) -> bool:
    """A column of ids such as `a17` is just another column."""
    return table.has("tracker_id") and all(NUMBER.fullmatch(cell) for cell in set(table.text("tracker_id")) - {""})


def edits(draft: Draft, table: Table) -> Edits:
    """The cells that differ from the source, by our names for the table's columns."""
    boxes, box, everything = draft.boxes, _box_columns(table), np.ones(len(draft.boxes), bool)
    corners = pixels(boxes.xyxy if box == _CORNERS else xyxy_to_xywh(boxes.xyxy))
    names = np.array([boxes.class_names.get(key, "") for key in boxes.class_id.tolist()], object)
    ids = np.where(boxes.class_id == ABSENT, "", boxes.class_id.astype(object))
    if draft.template and not draft.template.has_class_ids:
        ids = np.full(len(boxes), "", object) if table.has("class_name") else names
    elif draft.template and not table.has("class_id") and table.has("class_name"):
        names = ids
    changes = {
        "frame": (draft.new, draft.numbering(0).numbers(boxes.frame)),
        **{name: (draft.moved, corners[:, column]) for column, name in enumerate(box)},
        "confidence": (draft.rescored, draft.score),
        **{
            name: (draft.new, values)
            for name, values in (("class_id", ids), ("class_name", names))
            if name in table.columns
        },
        **{name: (everything, np.array(values)) for name, values in draft.extra.items()},
    }
    if draft.retracked.any() and (_has_track_ids(table) or not table.has("tracker_id")):
        changes["tracker_id"] = (draft.retracked if "tracker_id" in table.columns else everything, boxes.track_id)
    if draft.ignored.any():
        changes[IGNORE] = (draft.new if IGNORE in table.columns else everything, draft.ignored.astype(int))
    return changes


def write(draft: Draft) -> bytes:
    table = draft.template.original if draft.template else blank(draft.path)
    mark = table.decimal_mark(*_box_columns(table), *["confidence"] * table.has("confidence"))
    return table_bytes(edit_table(table, draft, edits(draft, table), mark))

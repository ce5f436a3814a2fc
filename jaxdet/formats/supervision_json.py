"""supervision's JSON: the rows of its CSV as a list of objects."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxdet.boxes import ABSENT
from jaxdet.errors import JaxdetError
from jaxdet.formats import tabular
from jaxdet.formats.boxfile import BoxFile, Request
from jaxdet.formats.documents import json_bytes
from jaxdet.formats.draft import Draft
from jaxdet.formats.grid import TEXT
from jaxdet.formats.spreadsheet import protect
from jaxdet.formats.table import Table
from jaxdet.limits import MAX_TABLE_COLUMNS


def _cell(value: object) -> str:
    return "" if value is None else protect(value) if isinstance(value, str) and value[:1] == "'" else str(value)


def read(request: Request, rows: list[dict[str, Any]]) -> BoxFile:
    header = list({key: None for row in rows for key in row})
    if len(header) > max(MAX_TABLE_COLUMNS // 16, len(rows[0])) or len(header) > MAX_TABLE_COLUMNS:
        raise JaxdetError(f"{request.path}: its rows have {len(header):,} different keys, which is not a table")
    cells = np.array([[_cell(row.get(key)) for key in header] for row in rows], TEXT)
    table = Table(request.path, cells, np.arange(1, len(rows) + 1), header, unit="item")
    boxes = tabular.read(request, table)
    return replace(boxes, format="supervision-json", original=(boxes.original, rows))


def write(draft: Draft) -> bytes:
    table, originals = draft.template.original if draft.template else (tabular.blank(draft.path), [])
    filled = (table.cells != "").any(0)
    blank = {key: ABSENT if used else "" for key, used in zip(table.header, filled, strict=True)}
    rows = [dict(blank if new else originals[row]) for new, row in zip(draft.new, draft.boxes.source_row, strict=True)]
    for name, (changed, values) in tabular.edits(draft, table).items():
        key = table.header[table.columns[name]] if name in table.columns else name
        for row, value in zip(np.flatnonzero(changed), values[changed].tolist(), strict=True):
            rows[row][key] = value
    return json_bytes(rows)

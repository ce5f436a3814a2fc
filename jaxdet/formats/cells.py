"""Writing a table back with only the changed cells replaced."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from jaxdet.boxes import ABSENT
from jaxdet.formats.draft import Draft, number_text
from jaxdet.formats.grid import TEXT
from jaxdet.formats.spreadsheet import join_rows, protect
from jaxdet.formats.table import NUMBER, Table

Edits = Mapping[str, tuple[Bool[np.ndarray, " boxes"], np.ndarray]]
"""For each column, the boxes whose cell changes, and the values of all boxes."""


def edit_table(table: Table, draft: Draft, edits: Edits, decimal_mark: str) -> Table:
    """One row a box. New boxes get -1 in columns that we do not know, and a column that is missing is added."""
    filled = (table.cells != "").any(0)
    width = len(table.header) or table.cells.shape[1]
    # Added columns go before a trailing separator's empty one.
    while len(table) and not filled[width - 1] and not "".join(table.header[width - 1 : width]).strip():
        width -= 1
    added = [name for name, (rows, _) in edits.items() if name not in table.columns and rows.any()]
    columns = {**table.columns, **{name: width + offset for offset, name in enumerate(added)}}
    blank = np.where(filled, str(ABSENT), "").astype(TEXT)
    cells = np.vstack([table.cells, blank])[np.where(draft.new, -1, draft.boxes.source_row)]
    cells = np.hstack([cells[:, :width], np.full((len(cells), len(added)), "", TEXT), cells[:, width:]])
    for name, (rows, values) in edits.items():
        if rows.any():
            padding = np.where(np.strings.startswith(cells[rows, columns[name]], " "), " ", "").astype(TEXT)
            cells[rows, columns[name]] = padding + np.array(_texts(values[rows], decimal_mark), TEXT)
    header = [*table.header[:width], *map(protect, added), *table.header[width:]] if table.header else ()
    return replace(table, cells=cells, header=header, columns=columns)


def _texts(values: np.ndarray, decimal_mark: str) -> list[str]:
    if values.dtype.kind == "f":
        return " ".join(map(number_text, values.tolist())).replace(".", decimal_mark).split()
    return [protect(value) if isinstance(value, str) else str(value) for value in values.tolist()]


def table_bytes(table: Table) -> bytes:
    """The table as it was saved, except that copied cells which a spreadsheet would run become text."""
    cells = np.vstack([np.array(table.header, TEXT), table.cells]) if table.header else table.cells.copy()
    risky = np.zeros(cells.shape, bool)
    stripped = np.strings.lstrip(cells)
    for start in "=+-@":
        risky |= np.strings.startswith(stripped, start)
    risky &= cells != str(ABSENT)
    cells[risky] = [cell if NUMBER.fullmatch(cell) else protect(cell.lstrip()) for cell in cells[risky].tolist()]
    rows = (row for start in range(0, len(cells), 4096) for row in cells[start : start + 4096].tolist())
    title, separator, line_end, encoding = table.layout
    return (title + join_rows(rows, separator, line_end)).encode(encoding, "backslashreplace")

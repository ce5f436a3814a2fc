"""Writing CSV in which a name such as `=1+1` stays text when a spreadsheet opens it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from jaxdet.files import atomic_path

# An apostrophe protects a cell. Text that looks protected already gets another, so that reading is the inverse.
_RISKY = re.compile(r"'*([=+\-@\s]|#( |$))")


def protect(text: str) -> str:
    return f"'{text}" if _RISKY.match(text) else text


def unprotect(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _RISKY.match(cell) else cell


def join_rows(rows: Iterable[Sequence[object]], separator: str = ",", line_end: str = "\n") -> str:
    """CSV text of cells that are safe already."""
    buffer = io.StringIO()
    # The writer quotes a cell for the line breaks of its own terminator only, so it gets both and loses one.
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\r\n")
    for row in rows:
        writer.writerow(row)
        buffer.seek(buffer.tell() - 2)
        buffer.write(line_end)
    buffer.truncate()
    return buffer.getvalue()


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Strings are protected, so pass numbers as numbers."""
    return join_rows([protect(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_path(path) as scratch:
        scratch.write_bytes(csv_text(header, rows).encode(errors="backslashreplace"))

"""The one reader of tables, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from jaxdet.errors import JaxdetError
from jaxdet.formats.documents import read_text
from jaxdet.formats.spreadsheet import unprotect
from jaxdet.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS

TEXT = np.dtypes.StringDType()
NUMBER = re.compile(r"\s*[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_SEPARATORS = "\t;,| "
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")
_TITLE_LINES = 100
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Table:
    """Cells as they were typed, with what it takes to save them the same way."""

    path: Path
    cells: np.ndarray
    """Rows by columns of text."""
    columns: Mapping[str, int]
    lines: Int[np.ndarray, " rows"]
    header: Sequence[str] = ()
    title: str = ""
    separator: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        """Whether the column exists and some row fills it."""
        return name in self.columns and bool((np.strings.strip(self.cells[:, self.columns[name]]) != "").any())

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def text(self, name: str) -> list[str]:
        return [unprotect(cell.strip()) for cell in self.cells[:, self.columns[name]].tolist()]

    def decimal_mark(self, *names: str) -> str:
        """Raises where a comma in these columns might group thousands."""
        cells = self.cells[:, [self.columns[name] for name in names]]
        commas = np.strings.find(cells, ",") >= 0
        if not commas.any():
            return "."
        if (np.strings.find(cells, ".") >= 0).any() or all(_GROUPED.fullmatch(cell.strip()) for cell in cells[commas]):
            row, column = np.argwhere(commas)[0]
            raise JaxdetError(
                f"{self.where(row)}: the comma in {cells[row, column][:40]!r} could mark decimals or thousands; "
                "save the numbers with a decimal point and no thousands separator"
            )
        return ","

    def numbers(self, *names: str, allow_empty: bool = False) -> Float[np.ndarray, "rows names"]:
        """Finite numbers. Read columns together, since one can show what a comma means in another."""
        cells = self.cells[:, [self.columns[name] for name in names]]
        empty = np.zeros(cells.shape, bool)
        try:
            values = cells.astype(np.float64)
        except ValueError:
            plain = np.strings.strip(np.strings.replace(cells, self.decimal_mark(*names), "."))
            empty = (plain == "") & allow_empty
            values = np.array([_number(cell) for cell in plain.ravel().tolist()]).reshape(cells.shape)
        for row, column in np.argwhere(~np.isfinite(values) & ~empty)[:1]:
            found = repr(cells[row, column][:40]) if cells[row, column].strip() else "empty"
            raise JaxdetError(f"{self.where(row)}: {names[column]} is {found}, not a finite number")
        return values


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return np.nan


def name_columns(path: Path, header: Sequence[str], aliases: Mapping[str, Collection[str]]) -> dict[str, int]:
    """Each column's position by its name in lower case. Of a name and its aliases, the first present counts."""
    keys = [_key(cell) for cell in header]
    columns = {unprotect(cell.strip()).casefold(): position for position, cell in enumerate(header)}
    for name, others in aliases.items():
        for key in [_key(spelling) for spelling in (name, *others) if _key(spelling) in keys][:1]:
            if keys.count(key) > 1:
                raise JaxdetError(f"{path}: {keys.count(key)} columns are named {name}; keep one")
            columns[name] = keys.index(key)
    return columns


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _reader(lines: Iterator[str], separator: str) -> "csv._reader":
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def parse_table(
    path: Path, is_header: Callable[[list[str]], bool], is_first_row: Callable[[list[str]], bool] = lambda _: False
) -> Table | None:
    """The table that starts at the first line which, split at some separator, passes a test. Columns are unnamed."""
    text, encoding = read_text(path, MAX_TABLE_BYTES)
    stream = io.StringIO(text, newline="")
    title: list[str] = []
    try:
        for line in islice(stream, _TITLE_LINES):
            if max(map(line.count, _SEPARATORS[:-1])) >= MAX_TABLE_COLUMNS:
                raise JaxdetError(f"{path}: past the limit of {MAX_TABLE_COLUMNS} columns")
            for separator in _SEPARATORS:
                first = next(_reader(iter([line]), separator), [])
                if (named := is_header(first)) or is_first_row(first):
                    if not named:
                        stream.seek(sum(map(len, title)))
                    cells, lines = _body(path, _reader(stream, separator), len(first), len(title) + named)
                    line_end = "\r\n" if line.endswith("\r\n") else "\n"
                    header = first if named else ()
                    return Table(path, cells, {}, lines, header, "".join(title), separator, line_end, encoding)
            title.append(line)
    except csv.Error as error:
        raise JaxdetError(f"{path}: not a table: {error}") from error
    return None


def _body(path: Path, reader: "csv._reader", width: int, skipped: int) -> tuple[np.ndarray, np.ndarray]:
    lines = []

    def rows() -> Iterator[list[str]]:
        previous = 0
        for row in reader:
            line, previous = skipped + previous + 1, reader.line_num
            if previous + skipped > line and any(
                _swallowed_a_row(cell, reader.dialect.delimiter, width) for cell in row
            ):
                raise JaxdetError(f"{path}, line {line}: a quotation mark is never closed")
            if not (row and row[0].strip()) and not "".join(row).strip():
                continue
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise JaxdetError(
                        f"{path}, line {line}: {len(row)} cells where {width} were expected; "
                        "a decimal comma needs quotes or another separator"
                    )
                row = row[:width] + [""] * (width - len(row))
            lines.append(line)
            yield row

    source, blocks = rows(), [np.empty((0, width), TEXT)]
    while block := list(islice(source, _ROWS_AT_ONCE)):
        blocks.append(np.array(block, TEXT))
    return np.concatenate(blocks), np.array(lines, np.int64)


def _swallowed_a_row(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= width - 1 for line in cell.splitlines()[1:])


def names_all(header: Sequence[str], required: Sequence[str], aliases: Mapping[str, Collection[str]]) -> bool:
    keys = set(map(_key, header))
    return all(keys & {_key(spelling) for spelling in (name, *aliases.get(name, ()))} for name in required)


def read_table(
    path: Path | str, required: Sequence[str], aliases: Mapping[str, Collection[str]] | None = None
) -> Table:
    """The table under the first line that names the required columns, in any order and letter case.

    Args:
        path: Text in Unicode, separated by commas, semicolons, tabs, bars or spaces.
        required: The columns that the header must have.
        aliases: Other spellings of required or optional columns.
    """
    path, spellings = Path(path), dict.fromkeys(required, ()) | dict(aliases or {})
    table = parse_table(path, lambda cells: names_all(cells, required, spellings))
    if table is None:
        raise JaxdetError(f"{path}: no header line with the columns {', '.join(required)}")
    return replace(table, columns=name_columns(path, table.header, spellings))

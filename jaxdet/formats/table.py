"""The one reader of tables, as people and spreadsheets save them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int

from jaxdet.errors import JaxdetError
from jaxdet.formats.grid import Layout, find_grid
from jaxdet.formats.spreadsheet import unprotect

NUMBER = re.compile(r"\s*[-+]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)\s*", re.IGNORECASE)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d+)?") for mark in ".,"}


@dataclass(frozen=True)
class Table:
    """A grid of cells whose columns have names."""

    path: Path
    cells: np.ndarray
    """Rows by columns of text."""
    lines: Int[np.ndarray, " rows"]
    header: Sequence[str] = ()
    layout: Layout = Layout()
    columns: Mapping[str, int] = field(default_factory=dict)
    unit: str = "line"

    def __len__(self) -> int:
        return len(self.cells)

    def has(self, name: str) -> bool:
        """Whether the column exists and some row fills it."""
        return name in self.columns and self.filled(self.columns[name])

    def filled(self, column: int) -> bool:
        return any(cell.strip() for cell in self.cells[:, column])

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.lines[row]}"

    def text(self, name: str) -> list[str]:
        return [unprotect(cell.strip()) for cell in self.cells[:, self.columns[name]].tolist()]

    def decimal_mark(self, *names: str) -> str:
        """Raises where these columns do not show whether a comma marks decimals or thousands."""
        cells = self.cells[:, [self.columns[name] for name in names]]
        having = {mark: np.strings.find(cells, mark) >= 0 for mark in ".,"}
        if not having[","].any():
            return "."
        groups = {mark: all(_GROUPED[mark].fullmatch(cell.strip()) for cell in cells[having[mark]]) for mark in ".,"}
        if groups["."] != groups[","] and ((having["."] & having[","]).any() or not having["."].any()):
            return "," if groups["."] else "."
        row, column = np.argwhere(having[","])[0]
        raise JaxdetError(
            f"{self.where(row)}: the comma in {cells[row, column][:40]!r} could mark decimals or thousands; "
            "save the numbers with a decimal point and no thousands separator"
        )

    def numbers(self, *names: str, allow_empty: bool = False) -> Float[np.ndarray, "rows names"]:
        """Finite numbers. Read columns together, since one can show what a comma means in another."""
        cells = self.cells[:, [self.columns[name] for name in names]]
        empty = np.zeros(cells.shape, bool)
        try:
            values = cells.astype(np.float64)
        except ValueError:
            mark = self.decimal_mark(*names)
            plain = np.strings.replace(np.strings.replace(cells, ".,".replace(mark, ""), ""), mark, ".")
            plain = np.strings.strip(plain)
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
    grid = find_grid(path, lambda cells: names_all(cells, required, spellings))
    if grid is None:
        raise JaxdetError(f"{path}: no header line with the columns {', '.join(required)}")
    return Table(path, *grid, name_columns(path, grid.header, spellings))

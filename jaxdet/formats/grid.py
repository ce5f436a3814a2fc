"""Splitting text into cells, whatever its separator, title, line ends and padding."""

import csv
import io
from _csv import Reader
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxdet.errors import JaxdetError
from jaxdet.formats.documents import read_text
from jaxdet.limits import MAX_TABLE_BYTES, MAX_TABLE_COLUMNS, MAX_TITLE_LINES

TEXT = np.dtypes.StringDType()
COMMA_HINT = "a decimal comma needs quotes or another separator"
_SEPARATORS = "\t;,| "
_ROWS_AT_ONCE = 512
_MOST_PADDING = 32


class Layout(NamedTuple):
    """What it takes to save a table the way that it was saved."""

    title: str = ""
    separator: str = ","
    line_end: str = "\n"
    encoding: str = "utf-8"


class Grid(NamedTuple):
    cells: np.ndarray
    """Rows by columns of text, as it was typed."""
    lines: Int[np.ndarray, " rows"]
    header: Sequence[str]
    layout: Layout


def _reader(lines: Iterator[str], separator: str, quoted: bool = True) -> Reader:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    # Padding is kept where it can be, so that it is written back. Before a quotation mark it must go.
    return csv.reader(lines, delimiter=separator, skipinitialspace=quoted or separator == " ")


def find_grid(
    path: Path, is_header: Callable[[list[str]], bool], is_first_row: Callable[[list[str]], bool] = lambda _: False
) -> Grid | None:
    """The table that starts at the first line which, split at some separator, passes a test."""
    text, encoding = read_text(path, MAX_TABLE_BYTES)
    stream, quoted, title = io.StringIO(text, newline=""), '"' in text, ""
    try:
        for skipped, line in enumerate(islice(stream, MAX_TITLE_LINES + 1)):
            if max(map(line.count, _SEPARATORS)) >= MAX_TABLE_COLUMNS:
                raise JaxdetError(f"{path}: past the limit of {MAX_TABLE_COLUMNS} columns")
            for separator in _SEPARATORS:
                first = next(_reader(iter([line]), separator, quoted), [])
                if (named := is_header(first)) or is_first_row(first):
                    header = first if named else []
                    reader = _reader(stream if named else chain([line], stream), separator, quoted)
                    cells, lines = _gather(_rows(path, reader, header, len(first), skipped + named), len(first))
                    line_end = "\r\n" if line.endswith("\r\n") else "\n"
                    return Grid(cells, lines, header, Layout(title, separator, line_end, encoding))
            title += line
    except csv.Error as error:
        raise JaxdetError(f"{path}: not a table: {error}") from error
    return None


def _rows(path: Path, reader: Reader, header: list[str], width: int, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and rows of one width, without empty rows, comments and repeats of the header."""
    end = skipped
    for row in reader:
        line, end = end + 1, skipped + reader.line_num
        if end > line and any(_swallowed_a_row(cell, reader.dialect.delimiter, width) for cell in row):
            raise JaxdetError(f"{path}, line {line}: a quotation mark is never closed")
        first = row[0].strip() if row else ""
        if not first[:1].isdigit() and (
            not "".join(row).strip()
            or first.startswith("# ")
            or first == "#"
            or (header and row[1:] == header[1:] and first.lstrip("\ufeff") == header[0].strip())
        ):
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise JaxdetError(f"{path}, line {line}: {len(row)} cells where {width} were expected; {COMMA_HINT}")
            if width > _MOST_PADDING * len(row):
                raise JaxdetError(f"{path}, line {line}: {len(row)} cells where {width} were expected")
            row = row[:width] + [""] * (width - len(row))
        yield line, row


def _gather(rows: Iterator[tuple[int, list[str]]], width: int) -> tuple[np.ndarray, np.ndarray]:
    """Block by block, because an array holds a cell in a quarter of the memory that a string takes."""
    cells: list[np.ndarray] = [np.empty((0, width), TEXT)]
    lines = [np.empty(0, np.int64)]
    while block := list(islice(rows, _ROWS_AT_ONCE)):
        lines.append(np.array([line for line, _ in block]))
        cells.append(np.array([row for _, row in block], TEXT))
    return np.concatenate(cells), np.concatenate(lines)


def _swallowed_a_row(cell: str, separator: str, width: int) -> bool:
    return any(line.count(separator) >= width - 1 for line in cell.splitlines()[1:])

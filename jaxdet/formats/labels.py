"""Label files: `file,concept,label`, with optional `start` and `end` in seconds and `source`."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.formats.spreadsheet import csv_text
from jaxdet.formats.table import Table, read_table
from jaxdet.index.labels import VERDICTS, Label

_ALIASES = {"file": ("filename", "path"), "start": (), "end": (), "source": ()}
_MARK = "mark"


def plain_name(file: str) -> str:
    """One spelling for a path, whichever system it was typed on."""
    return PurePosixPath(unicodedata.normalize("NFC", file).replace("\\", "/")).as_posix()


def read_labels(path: Path) -> list[Label]:
    """A row with a file alone lists it, as a negative of every concept."""
    table = read_table(path, ("file", "concept", "label"), _ALIASES)
    marks = table.text("source") if table.has("source") else [""] * len(table)
    columns = table.text("file"), table.text("concept"), table.text("label"), *_times(table), marks
    spellings: dict[str, str] = {}
    labels: dict[tuple, Label] = {}
    for row, (file, concept, verdict, start, end, source) in enumerate(zip(*columns, strict=True)):
        concept = spellings.setdefault(concept_key(concept), concept)
        label = Label(file, concept, verdict.lower(), start, None if np.isinf(end) else end, source.lower() == _MARK)
        if not file or (verdict and not concept):
            raise JaxdetError(f"{table.where(row)}: the {'concept' if file else 'file'} is empty")
        if concept and label.label not in VERDICTS:
            raise JaxdetError(f"{table.where(row)}: the label is {verdict[:40]!r}, not positive, negative or skip")
        if not 0 <= start <= end:
            raise JaxdetError(f"{table.where(row)}: from {start:g} to {end:g} seconds is not a span of time")
        earlier = labels.setdefault((plain_name(file), concept, start, end, label.mark), label)
        if earlier.label != label.label:
            raise JaxdetError(f"{table.where(row)}: {file} is both {earlier.label} and {label.label} for {concept}")
    if not any(spellings):
        raise JaxdetError(f"{path}: holds no labels")
    return list(labels.values())


def concept_key(name: str) -> str:
    """Names with one key are one concept."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()


def _times(table: Table) -> list[list[float]]:
    times = {"start": np.zeros(len(table)), "end": np.full(len(table), np.inf)}
    if given := [name for name in times if table.has(name)]:
        for name, values in zip(given, table.numbers(*given, allow_empty=True).T, strict=True):
            times[name] = np.where(np.isnan(values), times[name], values)
    return [values.tolist() for values in times.values()]


def labels_text(labels: Iterable[Label]) -> str:
    rows = ((*label[:4], "" if label.end is None else label.end, _MARK if label.mark else "") for label in labels)
    return csv_text(("file", "concept", "label", "start", "end", "source"), rows)

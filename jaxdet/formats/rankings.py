"""Rankings as CSV and as TREC runs, and TREC's relevance judgments."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.files import atomic_path
from jaxdet.formats.documents import read_text
from jaxdet.formats.spreadsheet import csv_text
from jaxdet.formats.table import read_table
from jaxdet.limits import MAX_TABLE_BYTES
from jaxdet.metrics.ranking import Judgment, trec_order

_RUN_LINE = re.compile(r"\S+\s+(Q0|\d+)\s+\S+\s+\d+\s+[-+.\deE]+\s+\S+", re.IGNORECASE)
_QRELS_LINE = re.compile(r"\S+\s+\S+\s+\S+(\s+\S+)?\s+-?\d{1,9}")
_MOMENT = re.compile(r"(.*)@(\d+(?:\.\d+)?)-(\d+(?:\.\d+)?)")
_HEAD_BYTES = 8192


class Ranked(NamedTuple):
    concept: str
    file: str
    start: float
    end: float
    score: float


def write_ranking(path: Path, rows: Iterable[Ranked], trec: bool) -> None:
    """Rows come by concept, best first, and are written as they come."""
    with atomic_path(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_run_lines(rows) if trec else _csv_lines(rows))


def _csv_lines(rows: Iterable[Ranked]) -> Iterator[str]:
    # An archive's ranking has tens of millions of rows and few names, so each name is quoted once.
    cell = cache(lambda name: csv_text([name], []).removesuffix("\n"))
    yield csv_text(Ranked._fields, [])
    yield from (f"{cell(concept)},{cell(file)},{start},{end},{score}\n" for concept, file, start, end, score in rows)


def _run_lines(rows: Iterable[Ranked]) -> Iterator[str]:
    escaped = cache(quote)
    for concept, group in groupby(rows, lambda row: row.concept):
        score = np.float32(np.inf)
        for rank, row in enumerate(group, 1):
            # TREC's tools ignore the rank and may read single precision, so ties are broken here.
            score = min(np.float32(row.score), np.nextafter(score, np.float32(-np.inf)))
            moment = f"@{row.start:.3f}-{row.end:.3f}" if row.end else ""
            yield f"{escaped(concept, '')} Q0 {escaped(row.file)}{moment} {rank} {score:.9g} jaxdet\n"


def _head(path: Path) -> list[str]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        text = file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore")
    return [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")]


def is_run(path: Path) -> bool:
    """A name among six fields: a row of numbers alone is a box."""
    first = "".join(_head(path)[:1])
    return bool(_RUN_LINE.fullmatch(first) and re.search("[a-df-z]", first, re.IGNORECASE) and "," not in first)


def has_concepts(path: Path) -> bool:
    """Whether a table's header names a concept and a file, as rankings and labels do."""
    return any(
        {"concept", "file"} <= set(re.findall("[a-z]+", line.lower().replace("name", " "))) for line in _head(path)
    )


def _fields(path: Path, pattern: re.Pattern[str], layout: str) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(read_text(path, MAX_TABLE_BYTES)[0].split("\n"), 1):
        if (line := line.strip()) and not line.startswith("#"):
            if not pattern.fullmatch(line):
                raise JaxdetError(f"{path}, line {number}: expected `{layout}`")
            yield f"{path}, line {number}", line.split()


def read_run(path: Path) -> dict[str, list[str]]:
    """Each topic's items, best first."""
    scores: dict[str, dict[str, float]] = {}
    for where, (topic, _, item, _, score, _) in _fields(path, _RUN_LINE, "topic Q0 item rank score tag"):
        if item in scores.setdefault(topic, {}):
            raise JaxdetError(f"{where}: {item} is ranked twice for {topic}")
        try:
            scores[topic][item] = float(score)
        except ValueError:
            raise JaxdetError(f"{where}: the score is {score[:40]!r}, not a number") from None
    return {topic: trec_order(items) for topic, items in scores.items()}


def read_qrels(path: Path) -> dict[str, dict[str, Judgment]]:
    judgments: dict[str, dict[str, Judgment]] = {}
    for _, (topic, _, item, *stratum, relevance) in _fields(path, _QRELS_LINE, "topic 0 item [stratum] relevance"):
        judgments.setdefault(topic, {})[item] = Judgment(int(relevance), *stratum)
    return judgments


def read_ranking(path: Path) -> list[Ranked]:
    """A CSV ranking, or a TREC run whose items name files, best first."""
    if is_run(path):
        return [
            Ranked(unquote(topic), *_place(item), -rank)
            for topic, items in read_run(path).items()
            for rank, item in enumerate(items)
        ]
    table = read_table(path, ("concept", "file", "score"), {"start": (), "end": ()})
    timed = table.has("start") and table.has("end")
    numbers = table.numbers("start", "end", "score") if timed else np.pad(table.numbers("score"), ((0, 0), (2, 0)))
    rows = map(Ranked, table.text("concept"), table.text("file"), *numbers.T.tolist())
    return sorted(rows, key=lambda row: -row.score)


def _place(item: str) -> tuple[str, float, float]:
    found = _MOMENT.fullmatch(item)
    return (unquote(found[1]), float(found[2]), float(found[3])) if found else (unquote(item), 0.0, 0.0)

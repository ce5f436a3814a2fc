"""`jaxdet learn`: concept models from a label file, kept in the index."""

from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from jaxdet.errors import JaxdetError
from jaxdet.formats.labels import plain_name, read_labels
from jaxdet.index.catalogue import Catalogue
from jaxdet.index.concepts import Method
from jaxdet.index.labels import NEGATIVE, POSITIVE, Label, concepts_of
from jaxdet.index.pooling import Pooling
from jaxdet.jobs.scanning import Scanner
from jaxdet.jobs.teaching import read_book, spelled_as_known, teach
from jaxdet.store import lessons
from jaxdet.store.manifest import locked

_WAIT_SECONDS = 10
_NAMES_SHOWN = 5


class Lesson(NamedTuple):
    """How many shots a concept was learned from."""

    concept: str
    positives: int
    negatives: int


def learn(
    index: Path | str, labels: Path | str | None = None, *, method: Method = "default", pooling: Pooling = "size"
) -> list[Lesson]:
    """Learn the concepts of a label file. Other concepts of the index stay as they are.

    Args:
        index: What `build_index` made.
        labels: A CSV of `file,concept,label`. Without one, learn every concept again from the stored labels.
        method: `paper` is that of Ueki and Kobayashi (2017).
        pooling: How the paper's method divides boxes.
    """
    scanner = Scanner(Path(index))
    scanner.require_shots()
    given = [] if labels is None else _located(Path(labels), read_labels(Path(labels)), scanner.catalogue)
    with locked(scanner.index, "concepts", _WAIT_SECONDS):
        book, stored = read_book(scanner), lessons.read_concepts(scanner.index)
        known = book.concepts
        spellings = {name: spelled_as_known(name, known) for name in concepts_of(given)}
        book.add([label._replace(concept=spellings.get(label.concept, "")) for label in given])
        if not (names := list(spellings.values()) or known):
            raise JaxdetError(f"{index}: has no labels yet; give --labels")
        concepts = teach(scanner, book, names, method, pooling)
        if lacking := [name for name in names if name not in concepts]:
            raise JaxdetError(f"{lacking[0]} has no positive label, and this index's backbone knows no words to go by")
        lessons.write_sheets(scanner.index, book.sheets)
        lessons.write_marks(scanner.index, book.marks)
        lessons.write_concepts(scanner.index, stored | concepts)
    verdicts = book.verdicts(names, scanner.catalogue)
    return list(map(Lesson, names, (verdicts == POSITIVE).sum(1).tolist(), (verdicts == NEGATIVE).sum(1).tolist()))


def _located(path: Path, labels: list[Label], shots: Catalogue) -> list[Label]:
    """The labels under the index's own spelling of their files. Raises if one points at no shot."""
    names = {label.file: label.file for label in labels}
    if unknown := [file for file in names if file not in shots.rows_by_name]:
        plain = {plain_name(name): name for name in shots.rows_by_name}
        names |= {file: plain.get(plain_name(file), "") for file in unknown}
    if unknown := [file for file in unknown if not names[file]]:
        alike = [name for name in shots.files if name.casefold().endswith(Path(unknown[0]).name.casefold())]
        near = alike or get_close_matches(unknown[0], shots.files[:1000])
        more = f" and {len(unknown) - _NAMES_SHOWN:,} more" if len(unknown) > _NAMES_SHOWN else ""
        raise JaxdetError(
            f"{path}: not in the index: {', '.join(unknown[:_NAMES_SHOWN])}{more}; "
            f"names are relative to the indexed folder, like {(near or shots.files)[0]}"
        )
    located = [label._replace(file=names[label.file]) for label in labels]
    for label in located:
        if label.start and not len(shots.during(label.file, *label.span)):
            length = shots.end[shots.of_file(label.file)].max()
            raise JaxdetError(f"{path}: {label.file} has no shot at {label.start:g} s; it is {length:g} s long")
    return located

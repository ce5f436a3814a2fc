"""From an index's labels and marks to its concepts."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import compress

from jaxdet.errors import JaxdetError
from jaxdet.formats.labels import concept_key
from jaxdet.index.concepts import Concept, Method, learn_paper
from jaxdet.index.labels import POSITIVE, Label, LabelBook, concepts_of
from jaxdet.index.pooling import Pooling
from jaxdet.index.queries import rivals_scorer
from jaxdet.index.rescoring import recurrence
from jaxdet.index.scoring import Scorer
from jaxdet.index.stacking import learn_stacked
from jaxdet.jobs.scanning import Scanner
from jaxdet.store import lessons


def read_book(scanner: Scanner) -> LabelBook:
    return LabelBook(lessons.read_sheets(scanner.index), lessons.read_marks(scanner.index))


def teach(
    scanner: Scanner, book: LabelBook, names: Sequence[str], method: Method = "default", pooling: Pooling = "size"
) -> dict[str, Concept]:
    """A concept with no positive ranks by its name alone, and is left out if the backbone knows no words."""
    video, verdicts = scanner.catalogue.video, book.verdicts(names, scanner.catalogue)
    has_positive = (verdicts == POSITIVE).any(1)
    taught, unseen = list(compress(names, has_positive)), list(compress(names, ~has_positive))
    concepts, verdicts = {}, verdicts[has_positive]
    if taught:
        if method == "paper":
            scorers = learn_paper(verdicts, scanner.shots.features, pooling)
        else:
            scorers = learn_stacked(verdicts, scanner.shots.features, video, _by_name(scanner, taught, book.concepts))
        for name, scorer, own in zip(taught, scorers, verdicts, strict=True):
            concepts[name] = Concept(
                scorer, recurrence(own == POSITIVE, video), method, pooling, _digest(book.marks, name)
            )
    if scanner.knows_words:
        concepts |= {name: Concept(scanner.words([name]), marks=_digest(book.marks, name)) for name in unseen}
    return {name: concepts[name] for name in names if name in concepts}


def _by_name(scanner: Scanner, names: list[str], every_name: list[str]) -> list[Scorer]:
    if not scanner.knows_words:
        return []
    words, own = scanner.words(list(dict.fromkeys([*names, *every_name]))), list(range(len(names)))
    return [words.select(own), rivals_scorer(words, own)]


def current_concepts(scanner: Scanner) -> dict[str, Concept]:
    """The stored concepts. A mark is stored before its concept is, so one that a kill left behind is learned again."""
    concepts, marks = lessons.read_concepts(scanner.index), lessons.read_marks(scanner.index)
    names = dict.fromkeys([*concepts, *concepts_of(marks)])
    if stale := [name for name in names if _digest(marks, name) != (concepts[name].marks if name in concepts else "")]:
        book = read_book(scanner)
        for name in stale:
            concepts = reteach(scanner, book, concepts, name)
    return concepts


def reteach(scanner: Scanner, book: LabelBook, concepts: Mapping[str, Concept], name: str) -> dict[str, Concept]:
    """The concepts, with one learned again as it was before. With no label left, it is forgotten."""
    way = (concepts[name].method, concepts[name].pooling) if name in concepts else ()
    fresh = teach(scanner, book, [name], *way) if name in book.concepts else {}
    return {other: concept for other, concept in {**concepts, **fresh}.items() if other != name or fresh}


def spelled_as_known(name: str, known: Iterable[str]) -> str:
    return next((other for other in known if concept_key(other) == concept_key(name)), name)


def find_concept(name: str, concepts: Mapping[str, Concept]) -> str:
    if (spelling := spelled_as_known(name, concepts)) in concepts:
        return spelling
    near = get_close_matches(name, list(concepts)) or list(concepts)[:20]
    hint = f"there is {', '.join(near)}" if near else "teach it with `jaxdet learn` or `jaxdet serve`"
    raise JaxdetError(f"no concept named {name!r} has been learned; {hint}")


def _digest(marks: Iterable[Label], name: str) -> str:
    own = [mark for mark in marks if mark.concept == name]
    return hashlib.sha256(json.dumps(own).encode()).hexdigest() if own else ""

"""The state behind the page: an index held in memory, which follows what other commands do to it."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.index.concepts import Concept
from jaxdet.index.labels import NEGATIVE, POSITIVE, Label, LabelBook
from jaxdet.index.selection import worth_marking
from jaxdet.jobs.scanning import resident_scanner
from jaxdet.jobs.search import Query, answer, hits, top_rows
from jaxdet.jobs.teaching import current_concepts, read_book, reteach, spelled_as_known, teach
from jaxdet.media.images import read_image
from jaxdet.store import lessons
from jaxdet.store.manifest import locked

OFFERS = 6
_IMAGES_KEPT = 32
_WAIT_SECONDS = 2
_MARK_NAMES = {POSITIVE: "positive", NEGATIVE: "negative"}


class Session:
    """Use it from one thread at a time."""

    def __init__(self, index: Path) -> None:
        self.scanner = resident_scanner(index)
        self.book = LabelBook()
        self.concepts: dict[str, Concept] = {}
        self.images: dict[str, dict[str, np.ndarray]] = {}
        self._seen: object = None
        self.refresh()

    def _stamp(self) -> object:
        paths = (self.scanner.index / name for name in (lessons.CONCEPTS, lessons.SHEETS, lessons.MARKS))
        return [path.exists() and (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths]

    def refresh(self) -> None:
        self.scanner = resident_scanner(self.scanner.index)
        if (stamp := self._stamp()) != self._seen:
            self.book, self.concepts, self._seen = read_book(self.scanner), current_concepts(self.scanner), stamp

    def warm_up(self) -> None:
        """Load and compile what the first search and the first mark would wait for."""
        if len(self.scanner.shots):
            file, start, _ = self.scanner.catalogue.place(0)
            marks = [Label(file, name, "positive", start, start) for name in ("a", *self.book.concepts)]
            taught = teach(self.scanner, LabelBook(marks=marks), ["a"])
            answer(self.scanner, Query(concept=taught["a"]))
            answer(self.scanner, Query("a" if self.scanner.knows_words else None))

    def row(self, file: str, start: float) -> int:
        shots = self.scanner.catalogue
        rows = shots.of_file(file)
        for row in rows[shots.start[rows] == start][:1]:
            if shots.place(row)[0] == file:
                return int(row)
        raise JaxdetError(f"The index has no shot of {file} at {start:g} s.")

    def keep_image(self, content: bytes) -> str:
        """Describe an example image, and return the key under which a URL can name it."""
        with TemporaryDirectory() as folder:
            (path := Path(folder, "image")).write_bytes(content)
            try:
                picture = read_image(path)
            except JaxdetError as error:
                raise JaxdetError(str(error).replace(str(path), "That file")) from error
        key = hashlib.sha256(content).hexdigest()[:16]
        self.images = dict([*self.images.items(), (key, self.scanner.describe(picture))][-_IMAGES_KEPT:])
        return key

    def results(self, query: Query, concept: str, top: int, review: bool) -> dict[str, Any]:
        """The grid and, for a concept, the shots to mark next. `review` shows the marked shots instead."""
        shots, found = self.scanner.catalogue, answer(self.scanner, query)
        marked = LabelBook(marks=self.book.marks).verdicts([concept], shots)[0]
        offered = np.zeros(0, int)
        if concept and not review:
            offered = worth_marking(found.scores, self.book.verdicts([concept], shots)[0], shots.video, OFFERS)
        found.scores[marked == 0 if review else marked == NEGATIVE] = -np.inf
        rows = top_rows(found, top + 1)
        shown = np.concatenate([offered, rows[:top]])
        cards = [
            hit._asdict() | {"mark": _MARK_NAMES.get(marked[row])}
            for row, hit in zip(shown, hits(self.scanner, found, shown), strict=True)
        ]
        return {
            "offered": cards[: len(offered)],
            "results": cards[len(offered) :],
            "more": len(rows) > top,
            "marks": {name: int((marked == verdict).sum()) for verdict, name in _MARK_NAMES.items()},
        }

    def mark(self, concept: str, file: str, start: float, label: str | None) -> tuple[str, str | None]:
        """Store a mark, or with None remove it, and learn. Returns the concept's spelling and the shot's last mark."""
        index = self.scanner.index
        with locked(index, "concepts", _WAIT_SECONDS):
            self.refresh()
            shots, row = self.scanner.catalogue, self.row(file, start)
            concept = spelled_as_known(concept, self.book.concepts)
            earlier = [
                mark
                for mark in self.book.marks
                if (mark.concept, mark.file) == (concept, file) and row in shots.during(file, *mark.span)
            ]
            fresh = [Label(file, concept, label, start, shots.place(row)[2] or None, mark=True)] if label else []
            book = LabelBook(self.book.sheets, [mark for mark in self.book.marks if mark not in earlier] + fresh)
            lessons.write_marks(index, book.marks)
            concepts = reteach(self.scanner, book, self.concepts, concept)
            lessons.write_concepts(index, concepts)
            self.book, self.concepts, self._seen = book, concepts, self._stamp()
        return concept, earlier[-1].label if earlier else None

"""`jaxdet search`: the best shots for words, an example image or a concept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxdet.errors import JaxdetError
from jaxdet.index.concepts import Concept
from jaxdet.index.features import CLASSES
from jaxdet.index.labels import NEGATIVE, LabelBook
from jaxdet.index.queries import matching_box
from jaxdet.index.scoring import Scorer, stack
from jaxdet.index.selection import Scores, best_rows, follow, meets
from jaxdet.jobs.scanning import Scanner, resident_scanner
from jaxdet.jobs.teaching import current_concepts, find_concept
from jaxdet.media.images import read_image
from jaxdet.store.lessons import read_marks


class Hit(NamedTuple):
    file: str
    start: float
    end: float
    score: float
    box: tuple[float, ...] | None
    """What matched, if one object did: `xyxy` as shares of the frame."""


@dataclass(frozen=True)
class Query:
    """At most one of `words`, `example` and `concept`."""

    words: str | None = None
    example: Mapping[str, np.ndarray] | None = None
    concept: Concept | None = None
    then: str | None = None
    within: float = 10.0
    has: Sequence[str] = ()


class Answer(NamedTuple):
    scores: Scores
    last: np.ndarray
    """For each shot, the shot that its result ends with: itself, or the second of a sequence."""
    scorer: Scorer


def search(
    index: Path | str,
    words: str | None = None,
    *,
    like: Path | str | np.ndarray | None = None,
    concept: str | None = None,
    then: str | None = None,
    within: float = 10.0,
    has: Sequence[str] = (),
    top: int = 10,
    keep_open: bool = True,
) -> list[Hit]:
    """The best shots, best first.

    Args:
        index: What `build_index` made.
        words: What the shot shows.
        like: An example: an image file, or RGB bytes.
        concept: The name of a learned concept. Shots marked wrong for it are left out.
        then: Words for a second shot, later in the same video. A result spans both.
        within: The most seconds between the end of the first shot and the start of the second.
        has: Conditions on the detector's counts, such as `dog`, `person>=2` or `car=0`.
        top: The number of results.
        keep_open: Keep what was read in memory, for the next search of the same index.
    """
    scanner = resident_scanner(Path(index)) if keep_open else Scanner(Path(index))
    scanner.require_shots()
    has = [has] if isinstance(has, str) else has
    if sum(given is not None for given in (words, like, concept)) not in (1, 0 if has else 1):
        raise JaxdetError("give one of: words, --like IMAGE, --concept NAME")
    example = None if like is None else scanner.describe(like if isinstance(like, np.ndarray) else read_image(like))
    concepts = {} if concept is None else current_concepts(scanner)
    name = "" if concept is None else find_concept(concept, concepts)
    found = answer(scanner, Query(words, example, concepts.get(name), then, within, has))
    if name:
        marked = LabelBook(marks=read_marks(scanner.index)).verdicts([name], scanner.catalogue)[0]
        found.scores[marked == NEGATIVE] = -np.inf
    return hits(scanner, found, top_rows(found, top))


def answer(scanner: Scanner, query: Query) -> Answer:
    if not query.within >= 0:
        raise JaxdetError(f"--within must be 0 or more seconds, not {query.within}")
    classes, last = scanner.vocabulary.classes, np.arange(len(scanner.shots))
    allowed, named = meets(query.has, classes, scanner.counts) if query.has else (np.True_, [])
    if query.words is not None:
        concept = Concept(scanner.words([query.words]))
    elif query.example is not None:
        concept = Concept(scanner.example(query.example))
    else:
        sureness = {CLASSES: np.isin(np.arange(len(classes)), named)[None].astype(np.float32)}
        concept = query.concept or Concept(Scorer(np.zeros(1, np.float32), {}, sureness))
    if query.then is None:
        scores = next(scanner.concept_scores([concept]))
        return Answer(np.where(allowed, scores, -np.inf), last, concept.scorer)
    # Not rescored by neighbours, which would blur the order.
    both = scanner.scores(stack([concept.scorer, scanner.words([query.then])]))
    scores, last = follow(both[:-1].sum(0), both[-1], scanner.catalogue, query.within, allowed)
    return Answer(scores, last, concept.scorer)


def top_rows(found: Answer, top: int) -> np.ndarray:
    if top < 1:
        raise JaxdetError(f"--top must be at least 1, not {top}")
    return best_rows(found.scores, top)


def hits(scanner: Scanner, found: Answer, rows: np.ndarray) -> list[Hit]:
    shots = scanner.catalogue
    return [
        Hit(
            *shots.place(row)[:2],
            float(shots.end[found.last[row]]),
            round(float(found.scores[row]), 6),
            matching_box(found.scorer, shot),
        )
        for row, shot in zip(rows, scanner.descriptions(rows), strict=True)
    ]

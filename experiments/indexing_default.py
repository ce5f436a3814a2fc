"""What each part of the default adds, and what it does with few labels or with names that mean nothing.

    python experiments/indexing_default.py DATA/concepts --out out/indexing

Expect about 96 and 85 from words alone, and 97 and 92 with all the labels, on voc and ucf.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import tyro
from concept_sets import SETS, ConceptSet
from pairs import markdown

from jaxdet.index.concepts import Concept
from jaxdet.index.features import IMAGE, REGIONS
from jaxdet.index.labels import POSITIVE, Label, LabelBook
from jaxdet.index.scoring import stack
from jaxdet.jobs.teaching import teach


def variants(data: ConceptSet) -> Iterator[tuple[str, np.ndarray]]:
    scanner, names = data.scanner, data.concepts
    words = scanner.words(names)
    for title, columns in (("Words: whole image", [IMAGE]), ("+ regions", [IMAGE, REGIONS])):
        yield title, scanner.scores(words._replace(match={column: words.match[column] for column in columns}))
    yield "+ the detector's classes", scanner.scores(words)
    yield (
        "+ look-alike neighbours (`rank --words`)",
        data.scores(Concept(words.select([row])) for row in range(len(names))),
    )

    rng = np.random.default_rng(0)
    five = [
        Label(data.shots.place(shot)[0], name, "positive", mark=True)
        for name, verdicts in zip(names, data.train, strict=True)
        for shot in rng.choice(np.flatnonzero(verdicts == POSITIVE), 5, replace=False)
    ]
    yield "Five positives, no negatives", data.scores(teach(scanner, LabelBook(marks=five), names).values())

    learned = teach(scanner, data.book, names).values()
    yield "All labels: fused", scanner.scores(stack([concept.scorer for concept in learned]))
    yield "+ look-alike neighbours", data.scores(replace(concept, recurrence=0) for concept in learned)
    yield "+ video-clip rescoring (`learn`)", data.scores(learned)

    codes = {name: f"class {number}" for number, name in enumerate(names)}
    coded = LabelBook([[label._replace(concept=codes[label.concept]) for label in data.book.sheets[0]]])
    yield "`learn`, with numbers for names", data.scores(teach(scanner, coded, list(codes.values())).values())


def main(data: Path, /, out: Path) -> None:
    """Print mAP on the test labels.

    Args:
        data: The folder with `voc` and `ucf`.
        out: Indexes are kept here, for the next run.
    """
    rows: dict[str, dict[str, float]] = {}
    for name in SETS:
        images = ConceptSet(data, name, out)
        for title, scores in variants(images):
            rows.setdefault(title, {})[name] = images.ap(scores).mean()
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)

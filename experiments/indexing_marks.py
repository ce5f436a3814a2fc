"""30 marks on the shots that the search page offers, against 30 random marks and against words alone.

    python experiments/indexing_marks.py DATA/concepts --out out/indexing

The marks are simulated from the training labels, one row of offers at a time. Expect the offers to win on both sets.
"""

from pathlib import Path

import numpy as np
import tyro
from concept_sets import SETS, ConceptSet
from pairs import markdown

from jaxdet.index.labels import NEGATIVE, POSITIVE, Label, LabelBook
from jaxdet.index.selection import worth_marking
from jaxdet.jobs.teaching import teach
from jaxdet.serve.session import OFFERS

MARKS = 30
ARMS = ("Words alone", f"{MARKS} random marks", f"{MARKS} offered marks")


def scores_after(data: ConceptSet, concept: int, marked: np.ndarray) -> np.ndarray:
    name, answers = data.concepts[concept], {POSITIVE: "positive", NEGATIVE: "negative"}
    marks = [Label(data.shots.place(shot)[0], name, answers[data.train[concept, shot]], mark=True) for shot in marked]
    return data.scores(teach(data.scanner, LabelBook(marks=marks), [name]).values())[0]


def simulate(data: ConceptSet, concept: int) -> list[np.ndarray]:
    known = np.isin(data.train[concept], (POSITIVE, NEGATIVE))
    verdicts = np.zeros(len(known), np.int8)
    scores = by_words = scores_after(data, concept, np.zeros(0, int))
    for _ in range(MARKS // OFFERS):
        offered = worth_marking(np.where(known, scores, -np.inf), verdicts, data.shots.video, OFFERS)
        verdicts[offered] = data.train[concept, offered]
        scores = scores_after(data, concept, np.flatnonzero(verdicts))
    at_random = np.random.default_rng(concept).choice(np.flatnonzero(known), MARKS, replace=False)
    return [by_words, scores_after(data, concept, at_random), scores]


def main(data: Path, /, out: Path) -> None:
    """Print mAP on the test labels.

    Args:
        data: The folder with `voc` and `ucf`.
        out: Indexes are kept here, for the next run.
    """
    rows = {}
    for name in SETS:
        images = ConceptSet(data, name, out)
        arms = zip(*(simulate(images, concept) for concept in range(len(images.concepts))), strict=True)
        rows[name] = {title: images.ap(scores).mean() for title, scores in zip(ARMS, arms, strict=True)}
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)

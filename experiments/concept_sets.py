"""What the indexing experiments share: an indexed set of images with its training and test labels."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

import jaxdet
from jaxdet.formats.labels import read_labels
from jaxdet.index.concepts import Concept
from jaxdet.index.labels import POSITIVE, SKIP, UNLABELLED, LabelBook
from jaxdet.jobs.scanning import Scanner
from jaxdet.metrics.ranking import average_precision

SETS = ("voc", "ucf")


class ConceptSet:
    """Builds the index, unless an earlier run left it."""

    def __init__(self, data: Path, name: str, indexes: Path, backbone: str | None = None) -> None:
        index = indexes / (f"{name}-{backbone}" if backbone else name)
        jaxdet.build_index(data / name / "images", index, keyframes=name == "ucf", backbone=backbone)
        self.scanner = Scanner(index, resident=True)
        self.shots = self.scanner.catalogue
        self.book, test = (LabelBook([read_labels(data / name / f"{split}.csv")]) for split in ("train", "test"))
        self.concepts = sorted(self.book.concepts)
        self.train, self.test = (book.verdicts(self.concepts, self.shots) for book in (self.book, test))

    def scores(self, concepts: Iterable[Concept]) -> np.ndarray:
        return np.array(list(self.scanner.concept_scores(list(concepts))))

    def test_order(self, concept: int, scores: np.ndarray) -> np.ndarray:
        order = np.argsort(-scores, kind="stable")
        return order[~np.isin(self.test[concept, order], (UNLABELLED, SKIP))]

    def ap(self, scores: Iterable[np.ndarray]) -> np.ndarray:
        """On the test labels, in percent, for each concept."""
        hits = (self.test[row, self.test_order(row, own)] == POSITIVE for row, own in enumerate(scores))
        return 100 * np.array(list(map(average_precision, hits)))

"""Labels, and which shots they make examples of a concept."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from jaxtyping import Int8

from jaxdet.index.catalogue import Catalogue

POSITIVE, NEGATIVE, SKIP, UNLABELLED = 1, -1, 2, 0
VERDICTS = {"positive": POSITIVE, "negative": NEGATIVE, "skip": SKIP}


class Label(NamedTuple):
    file: str
    concept: str
    label: str
    start: float = 0.0
    end: float | None = None
    """None for the end of the file."""
    mark: bool = False
    """Made on the search page. It says nothing about other concepts."""

    @property
    def span(self) -> tuple[float, float]:
        return self.start, np.inf if self.end is None else self.end


@dataclass
class LabelBook:
    """Everything that an index has been taught."""

    sheets: list[list[Label]] = field(default_factory=list)
    """Label files, oldest first. The newest that names a concept defines it."""
    marks: list[Label] = field(default_factory=list)

    @property
    def concepts(self) -> list[str]:
        return concepts_of(label for labels in (*self.sheets, self.marks) for label in labels)

    def add(self, labels: Sequence[Label]) -> None:
        sheet = [label for label in labels if not label.mark]
        defined, kept = set[str](), list[list[Label]]()
        for older in (sheet, *reversed(self.sheets)):
            if not defined.issuperset(names := concepts_of(older)):
                defined.update(names)
                kept.insert(0, older)
        self.sheets = kept
        self.marks = list({_place(mark): mark for mark in (*self.marks, *labels) if mark.mark}.values())

    def verdicts(self, concepts: Sequence[str], shots: Catalogue) -> Int8[np.ndarray, "concepts shots"]:
        """One of the four verdicts for each concept and shot. Labels of files that have gone are passed over."""
        verdicts = np.zeros((len(concepts), len(shots)), np.int8)
        rows = dict(zip(concepts, verdicts, strict=True))
        for sheet in self.sheets:
            if not (named := _by_concept(sheet, rows)):
                continue
            listed = shots.in_files({label.file for label in sheet})
            for concept, own in named.items():
                implied = listed & ~shots.in_files({label.file for label in own})
                stated = any(label.label == "negative" for label in own)
                rows[concept][:] = UNLABELLED if stated else implied * NEGATIVE
                _apply(own, shots, rows[concept])
        for concept, own in _by_concept(self.marks, rows).items():
            _apply(own, shots, rows[concept])
        return verdicts


def concepts_of(labels: Iterable[Label]) -> list[str]:
    return list(dict.fromkeys(label.concept for label in labels if label.concept))


def _place(label: Label) -> Label:
    return label._replace(label="")


def _by_concept(labels: Iterable[Label], wanted: dict[str, np.ndarray]) -> dict[str, list[Label]]:
    groups: dict[str, list[Label]] = {}
    for label in labels:
        if label.concept in wanted:
            groups.setdefault(label.concept, []).append(label)
    return groups


def _apply(labels: list[Label], shots: Catalogue, verdicts: np.ndarray) -> None:
    # The narrower label is the exception to the wider one.
    for label in sorted(labels, key=lambda label: (label.span[0] - label.span[1], -len(shots.of_file(label.file)))):
        verdicts[shots.during(label.file, *label.span)] = VERDICTS[label.label]

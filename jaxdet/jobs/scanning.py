"""An open index: scoring all its shots, a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from jaxtyping import Float, UInt8

from jaxdet.errors import JaxdetError
from jaxdet.index import features
from jaxdet.index.concepts import Concept
from jaxdet.index.features import IMAGE, Vectors
from jaxdet.index.queries import Vocabulary, example_scorer, words_scorer
from jaxdet.index.rescoring import REACH, kinship
from jaxdet.index.scoring import Scorer, score_block, stack
from jaxdet.jobs.index_models import load_describer, load_embedder
from jaxdet.store.lessons import read_vocabulary
from jaxdet.store.shots import Shots

_BLOCK_ROWS = 4096
_CONCEPTS_A_PASS = 64
_TYPICAL_SAMPLE = 2048
_TYPICAL_DOUBT = 50  # In shots. The mean of a few is not yet what is typical.


class Scanner:
    """With `resident`, a column stays in memory once read, for the next query. Otherwise memory holds one block."""

    def __init__(self, index: Path, resident: bool = False) -> None:
        self.index, self.shots = index, Shots(index)
        self.catalogue = self.shots.catalogue
        self._blocks = np.split(np.arange(len(self.shots)), range(_BLOCK_ROWS, len(self.shots), _BLOCK_ROWS))
        self._vectors = lru_cache(None if resident else 0)(self._read_vectors)

    def require_shots(self) -> None:
        if not len(self.shots):
            raise JaxdetError(
                f"{self.index}: holds no shots yet; add some with `jaxdet index FOLDER --out {self.index}`"
            )

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return read_vocabulary(self.index)

    def describe(self, picture: np.ndarray) -> dict[str, np.ndarray]:
        return next(load_describer(self.shots.manifest.settings)([picture]))

    @property
    def knows_words(self) -> bool:
        return self.vocabulary.vectors is not None

    def words(self, texts: Sequence[str]) -> Scorer:
        if not all(text.strip() for text in texts):
            raise JaxdetError("the words to search for are empty")
        if any(text != text.encode(errors="replace").decode() for text in texts):
            raise JaxdetError("the words to search for are not UTF-8")
        if (embed := load_embedder(self.shots.manifest.settings)) is None:
            backbone = self.shots.manifest.settings.backbone
            raise JaxdetError(
                f"{self.index}: its backbone, {backbone}, knows no words; index with the default for that"
            )
        return words_scorer(texts, embed, self.vocabulary)

    def example(self, description: Mapping[str, np.ndarray]) -> Scorer:
        return example_scorer(description, self._typical)

    def descriptions(self, rows: np.ndarray) -> list[dict[str, np.ndarray]]:
        """What queries need to know of these shots."""
        regions = [features.REGIONS, features.REGION_BOXES] if self.knows_words else []
        columns = (
            self.shots.features([IMAGE, features.COUNTS, features.CLASS_BOXES, *regions], rows) if len(rows) else {}
        )
        return [{name: values[at] for name, values in columns.items()} for at in range(len(rows))]

    def _column(self, column: str, rows: np.ndarray) -> np.ndarray:
        return self.shots.features([column], rows)[column]

    def _read_vectors(self, column: str, block: int) -> Vectors:
        return features.to_device(column, self._column(column, self._blocks[block]))

    @cached_property
    def _typical(self) -> Float[np.ndarray, " width"]:
        rows = np.arange(0, len(self.shots), len(self.shots) // _TYPICAL_SAMPLE + 1)
        return features.unit(self._column(IMAGE, rows)).sum(0) / np.float32(len(rows) + _TYPICAL_DOUBT)

    @cached_property
    def counts(self) -> UInt8[np.ndarray, "shots classes"]:
        return np.concatenate([self._column(features.COUNTS, rows) for rows in self._blocks])

    @cached_property
    def _links(self) -> Float[np.ndarray, "6 shots"]:
        parts = []
        for block in self._blocks:
            rows = np.arange(block[0], min(block[-1] + 1 + REACH, len(self.shots)))
            parts.append(kinship(features.unit(self._column(IMAGE, rows)), self.catalogue.video[rows])[:, : len(block)])
        return np.concatenate(parts, axis=1)

    def scores(self, scorer: Scorer) -> Float[np.ndarray, "scores shots"]:
        scores = np.empty((len(scorer.bias), len(self.shots)), np.float32)
        for number, rows in enumerate(self._blocks):
            block = {column: self._vectors(column, number) for column in scorer.columns}
            scores[:, rows[0] : rows[-1] + 1] = np.asarray(score_block(scorer, block))[:, : len(rows)]
        return scores

    def concept_scores(self, concepts: Sequence[Concept]) -> Iterator[Float[np.ndarray, " shots"]]:
        for first in range(0, len(concepts), _CONCEPTS_A_PASS):
            group = concepts[first : first + _CONCEPTS_A_PASS]
            ends = np.cumsum([len(concept.scorer.bias) for concept in group])
            scores = np.split(self.scores(stack([concept.scorer for concept in group])), ends[:-1])
            for concept, own in zip(group, scores, strict=True):
                yield concept.finish(own, self.catalogue.video, self._links)

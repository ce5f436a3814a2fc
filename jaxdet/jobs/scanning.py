"""An open index: scoring all its shots, a block at a time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import jax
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
from jaxdet.parallel import side_by_side
from jaxdet.store.lessons import read_vocabulary
from jaxdet.store.manifest import MANIFEST, read_manifest
from jaxdet.store.shots import Shots

_BLOCK_ROWS = 4096
_RESIDENT_BLOCKS = 256  # About a million shots, and 4 GB for a search by words.
_THREADS = 2  # One reads a block while the other scores one.
_CONCEPTS_A_PASS = 64
_TYPICAL_SAMPLE = 2048
_TYPICAL_DOUBT = 50  # In shots. The mean of a few is not yet what is typical.


class Scanner:
    """With `resident`, a column stays in memory once read, for the next query. Otherwise memory holds one block."""

    def __init__(self, index: Path, resident: bool = False) -> None:
        self.index, self.shots = index, Shots(index)
        self.catalogue = self.shots.catalogue
        self._blocks = np.split(np.arange(len(self.shots)), range(_BLOCK_ROWS, len(self.shots), _BLOCK_ROWS))
        self._kept: dict[tuple[str, int], Vectors] = {}
        self._blocks_kept = _RESIDENT_BLOCKS if resident else 0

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

    def _vectors(self, column: str, block: int) -> Vectors:
        if (column, block) in self._kept:
            return self._kept[column, block]
        vectors = features.to_device(column, self._column(column, self._blocks[block]))
        if block < self._blocks_kept:
            self._kept[column, block] = vectors
        return vectors

    @cached_property
    def _typical(self) -> Float[np.ndarray, " width"]:
        rows = np.arange(0, len(self.shots), len(self.shots) // _TYPICAL_SAMPLE + 1)
        return features.unit(self._column(IMAGE, rows)).sum(0) / np.float32(len(rows) + _TYPICAL_DOUBT)

    @cached_property
    def counts(self) -> UInt8[np.ndarray, "shots classes"]:
        return np.concatenate([self._column(features.COUNTS, rows) for rows in self._blocks])

    @cached_property
    def _links(self) -> Float[np.ndarray, "6 shots"]:
        def within(block: np.ndarray) -> np.ndarray:
            rows = np.arange(block[0], min(block[-1] + 1 + REACH, len(self.shots)))
            return kinship(features.unit(self._column(IMAGE, rows)), self.catalogue.video[rows])[:, : len(block)]

        return np.concatenate(list(side_by_side(within, self._blocks, _THREADS)), axis=1)

    def scores(self, scorer: Scorer) -> Float[np.ndarray, "scores shots"]:
        scores = np.empty((len(scorer.bias), len(self.shots)), np.float32)
        columns, on_device = scorer.columns, jax.device_put(scorer)

        def score(number: int) -> np.ndarray:
            return np.asarray(score_block(on_device, {column: self._vectors(column, number) for column in columns}))

        for rows, part in zip(self._blocks, side_by_side(score, range(len(self._blocks)), _THREADS), strict=True):
            scores[:, rows[0] : rows[-1] + 1] = part[:, : len(rows)]
        return scores

    def concept_scores(self, concepts: Sequence[Concept]) -> Iterator[Float[np.ndarray, " shots"]]:
        for first in range(0, len(concepts), _CONCEPTS_A_PASS):
            group = concepts[first : first + _CONCEPTS_A_PASS]
            ends = np.cumsum([len(concept.scorer.bias) for concept in group])
            scores = np.split(self.scores(stack([concept.scorer for concept in group])), ends[:-1])
            for concept, own in zip(group, scores, strict=True):
                yield concept.finish(own, self.catalogue.video, self._links)


def resident_scanner(index: Path) -> Scanner:
    """The last index that was asked for stays in memory until it changes."""
    manifest = read_manifest(index)
    # An index that was deleted and made again can have an equal manifest.
    written = (index / MANIFEST).stat()
    return _last_scanner(index, (index.resolve(), manifest, written.st_ino, written.st_ctime_ns))


@lru_cache(1)
def _last_scanner(index: Path, state: object) -> Scanner:
    return Scanner(index, resident=True)

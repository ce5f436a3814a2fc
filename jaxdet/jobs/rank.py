"""`jaxdet rank`: every shot's score for every concept."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path

from jaxdet.errors import JaxdetError
from jaxdet.formats.rankings import Ranked, write_ranking
from jaxdet.index.concepts import Concept
from jaxdet.index.selection import best_rows
from jaxdet.jobs.scanning import Scanner
from jaxdet.jobs.teaching import current_concepts
from jaxdet.progress import track

_TREC_SUFFIXES = (".trec", ".run")


def rank(
    index: Path | str, out: Path | str, *, words: Sequence[str] = (), top: int | None = None, trec: bool = False
) -> list[str]:
    """Write each concept's shots, best first, and return the concepts' names.

    Args:
        index: What `build_index` made.
        out: A CSV of `concept,file,start,end,score`, or a TREC run if it ends in `.trec` or `.run`.
        words: Rank by these names alone, in place of the learned concepts.
        top: Keep this many shots for each concept.
        trec: Write a TREC run whatever the suffix.
    """
    scanner, out = Scanner(Path(index)), Path(out)
    scanner.require_shots()
    _refuse_inputs(scanner, out)
    if top is not None and top < 1:
        raise JaxdetError(f"--top must be at least 1, not {top}")
    if names := list(dict.fromkeys([words] if isinstance(words, str) else words)):
        scorer = scanner.words(names)
        concepts = {name: Concept(scorer.select([row])) for row, name in enumerate(names)}
    elif not (concepts := current_concepts(scanner)):
        raise JaxdetError(f"{index}: has no concepts yet; run `jaxdet learn`, or give --words")
    write_ranking(out, _rows(scanner, concepts, top), trec or out.suffix.lower() in _TREC_SUFFIXES)
    return list(concepts)


def _refuse_inputs(scanner: Scanner, out: Path) -> None:
    target, index = out.resolve(), scanner.index.resolve()
    own = target.is_relative_to(index) and (target.parent != index or target.suffix in (".json", ".safetensors"))
    folders = [folder for folder in scanner.shots.manifest.folders(index) if target.is_relative_to(folder)]
    if own or any(target.relative_to(folder).as_posix() in scanner.catalogue.files for folder in folders):
        raise JaxdetError(f"{out}: belongs to the index or its footage; choose another --out")


def _rows(scanner: Scanner, concepts: dict[str, Concept], top: int | None) -> Iterator[Ranked]:
    shots = scanner.catalogue
    every_score = zip(concepts, scanner.concept_scores(list(concepts.values())), strict=True)
    for name, scores in track(every_score, "Ranking", len(concepts)):
        rows = best_rows(scores, top)
        files, *numbers = (
            values[rows].tolist() for values in (shots.file, shots.start, shots.end, scores.astype(float).round(7))
        )
        yield from map(Ranked, repeat(name), map(shots.files.__getitem__, files), *numbers)

from pathlib import Path

import jaxdet
from jaxdet.cli.output import say


def run(index: Path, /, out: Path, words: tuple[str, ...] = (), top: int | None = None, trec: bool = False) -> None:
    """Rank every shot for every learned concept, or for names with no labels.

    Args:
        index: What `jaxdet index` made.
        out: A CSV of concept, file, start, end, score; or a TREC run, if it ends in .trec or .run.
        words: Rank by these names alone, in place of the learned concepts.
        top: Keep this many shots for each concept.
        trec: Write a TREC run whatever the suffix.
    """
    say(f"Wrote the ranking of {len(jaxdet.rank(index, out, words=words, top=top, trec=trec)):,} concepts to {out}")

from pathlib import Path
from typing import Literal

import jaxdet
from jaxdet.cli.output import say


def run(
    index: Path,
    /,
    labels: Path | None = None,
    method: Literal["default", "paper"] = "default",
    pooling: Literal["spatial", "size", "aspect"] = "size",
) -> None:
    """Learn concepts from labels, and keep them in the index.

    Args:
        index: What `jaxdet index` made.
        labels: A CSV of file, concept, label, with optional start and end. Without it, the stored labels are used.
        method: The paper's is that of Ueki and Kobayashi (2017).
        pooling: How the paper's method divides boxes.
    """
    lessons = jaxdet.learn(index, labels, method=method, pooling=pooling)
    for concept, positives, negatives in lessons:
        if not positives:
            say(f"{concept}: no positives, so the name alone ranks")
        elif not negatives:
            say(f"{concept}: {positives:,} positive shots and no negatives, so unlabelled shots are a weak background")
        else:
            say(f"{concept}: {positives:,} positive and {negatives:,} negative shots")
    say(f"Learned {len(lessons):,} concepts in {index}")

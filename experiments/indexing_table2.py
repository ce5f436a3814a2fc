"""The indexing paper's Table 2, and its pictures of top-ranked images (Fig. 5 and 6).

    python experiments/indexing_table2.py DATA/concepts --out out/indexing

Expect box pooling to add about 5 points of mAP on voc, and the three poolings to differ little.
"""

from dataclasses import replace
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tyro
from concept_sets import SETS, ConceptSet
from matplotlib.figure import Figure
from pairs import markdown

from jaxdet.index.concepts import Concept
from jaxdet.index.pooling import POOLINGS
from jaxdet.jobs.teaching import teach

PICTURED = {"voc": ("aeroplane", "bicycle"), "ucf": ("SkyDiving", "Biking")}
PICTURES_A_ROW = 8


def half(concept: Concept, which: int) -> Concept:
    """The image's SVM alone (0), or those of the boxes (1)."""
    return replace(concept, scorer=concept.scorer.select([which]))


def draw_best(data: ConceptSet, concept: str, methods: dict[str, np.ndarray], path: Path) -> None:
    figure, row = Figure(figsize=(14, 4), layout="constrained"), data.concepts.index(concept)
    for strip, (method, scores) in zip(figure.subfigures(len(methods)), methods.items(), strict=True):
        strip.suptitle(f"{concept}: {method} (a red frame is a mistake)")
        for axes, shot in zip(strip.subplots(1, PICTURES_A_ROW), data.test_order(row, scores[row]), strict=False):
            axes.imshow(iio.imread(data.scanner.shots.thumbnail(shot)))
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(color="red", linewidth=4, visible=data.test[row, shot] < 0)
    figure.savefig(path)


def main(data: Path, /, out: Path) -> None:
    """Write a table and two pictures for each set.

    Args:
        data: The folder with `voc` and `ucf`.
        out: For the results. Indexes are kept here too, for the next run.
    """
    for name in SETS:
        images = ConceptSet(data, name, out, "resnet50")
        learned = {way: teach(images.scanner, images.book, images.concepts, "paper", way).values() for way in POOLINGS}
        whole, boxes = (images.scores(half(concept, which) for concept in learned["size"]) for which in (0, 1))
        ap = np.array([images.ap(whole), *(images.ap(images.scores(concepts)) for concepts in learned.values())])
        rows = zip([*images.concepts, f"mAP, {name}"], [*ap.T, ap.mean(1)], strict=True)
        table = markdown({title: dict(zip(["baseline", *POOLINGS], values, strict=True)) for title, values in rows})
        (out / f"table2-{name}.md").write_text(table)
        print(table)
        for concept in PICTURED[name]:
            draw_best(
                images, concept, {"whole image": whole, "boxes, size pooling": boxes}, out / f"best-{concept}.png"
            )


if __name__ == "__main__":
    tyro.cli(main)

"""Table 1 of the adaptation paper, its precision-recall curves (Fig. 4) and its filters (Fig. 5, 6).

    python experiments/paper_table1.py DATA/videos --out out/table1

Expect the hybrid features to gain 1 to 2 points of AP50. docs/results/paper.md has the table.
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tyro
from matplotlib.figure import Figure
from pairs import Pair, group_means, kept_in, markdown, read_pairs

from jaxdet.adapt.learning import Hierarchy
from jaxdet.adapt.paper import feature_learner, judge_boxes
from jaxdet.adapt.self_training import fuse
from jaxdet.adapt.settings import PaperSettings
from jaxdet.metrics.detection import ap50, precision_recall

FEATURES = ("hog", "hybrid", "generative")
ROWS = {
    "HOG": ("hog", "svm"),
    "Hybrid": ("hybrid", "svm"),
    "Generative": ("generative", "svm"),
    "Level 1 by T": ("hybrid", "level1"),
    "Level 2 by T": ("hybrid", "level2"),
    "Level 3 by T": ("hybrid", "level3"),
    "Levels 1+2+3 by T": ("hybrid", "levels"),
}


class Run(NamedTuple):
    standing: np.ndarray
    margins: dict[str, np.ndarray]
    filters: np.ndarray | None
    rounds: int
    seconds: float


def run(pair: Pair, settings: PaperSettings) -> Run:
    start, log = time.perf_counter(), []
    standing, margins, features = judge_boxes(
        pair.footage, pair.boxes, feature_learner(settings), settings, 0, log.append
    )
    filters = features.first_filters() if isinstance(features, Hierarchy) else None
    return Run(standing, margins, filters, log[-1]["round"], time.perf_counter() - start)


def kept_run(pair: Pair, features: str, out: Path) -> Run:
    settings = PaperSettings(features)  # type: ignore[arg-type]
    return Run(*kept_in(out / f"{pair.name} {features}.pickle", lambda: tuple(run(pair, settings))))


def ap_with(pair: Pair, score: np.ndarray) -> float:
    return ap50(replace(pair.boxes, score=score), pair.truth)


def column(pair: Pair, runs: dict[str, Run]) -> dict[str, float]:
    """AP50 of each row, fused with the detector's score and unfused."""
    fused, unfused = {"Detector": ap_with(pair, pair.boxes.score)}, {}
    for row, (features, scoring) in ROWS.items():
        if features in runs:
            standing, margins = runs[features].standing, runs[features].margins[scoring]
            fused[row], unfused[f"{row}, unfused"] = ap_with(pair, fuse(standing, margins)), ap_with(pair, margins)
    return fused | unfused


def draw(pair: Pair, runs: dict[str, Run], path: Path) -> None:
    learned = {name: result.filters for name, result in runs.items() if result.filters is not None}
    figure = Figure((4.5 * (1 + len(learned)), 4.5), layout="constrained")
    curves, *sheets = figure.subplots(1, 1 + len(learned), squeeze=False)[0]
    scores = {"detector": pair.boxes.score} | {name: fuse(r.standing, r.margins["svm"]) for name, r in runs.items()}
    for name, score in scores.items():
        curves.plot(*precision_recall(replace(pair.boxes, score=score), pair.truth)[::-1], label=name)
    curves.set(title=pair.name, xlabel="recall", ylabel="precision", ylim=(0.5, 1.01))
    curves.legend()
    for axes, (name, filters) in zip(sheets, learned.items(), strict=True):
        tiles = filters[::4] / np.abs(filters[::4]).max((1, 2, 3), keepdims=True) / 2 + 0.5
        framed = np.pad(tiles, ((0, 0), (0, 1), (0, 1), (0, 0)))
        axes.imshow(np.vstack([np.hstack(row) for row in np.split(framed, 10)]))
        axes.set(title=f"{name}: one filter of each group", xticks=[], yticks=[])
    figure.savefig(path)


def main(
    data: tyro.conf.Positional[Path],
    out: Path,
    groups: tuple[str, ...] = ("classic", "detr"),
    features: tuple[str, ...] = FEATURES,
) -> None:
    pairs, columns = read_pairs(data, groups), {}
    for pair in pairs:
        runs = dict(zip(features, map(partial(kept_run, pair, out=out), features), strict=True))
        columns[pair.name] = column(pair, runs)
        draw(pair, runs, out / f"{pair.name}.png")
        effort = ", ".join(f"{name} {result.rounds} rounds in {result.seconds:.0f} s" for name, result in runs.items())
        print(f"{pair.name}: {effort}", flush=True)
    rows = {row: {name: values[row] for name, values in columns.items()} for row in columns[pairs[0].name]}
    print(markdown({row: values | group_means(pairs, list(values.values())) for row, values in rows.items()}))


if __name__ == "__main__":
    tyro.cli(main)

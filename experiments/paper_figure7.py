"""Fig. 7 of the adaptation paper: AP against the number of filters, hybrid beside generative, on one pair.

    python experiments/paper_figure7.py DATA/videos --out out/figure7

Expect a nearly flat line. docs/results/paper.md has the figures.
"""

from pathlib import Path

import tyro
from matplotlib.figure import Figure
from pairs import kept_in, markdown, read_pairs
from paper_table1 import ap_with, run

from jaxdet.adapt.self_training import fuse
from jaxdet.adapt.settings import HierarchySettings, LevelSettings, PaperSettings


def main(
    data: tyro.conf.Positional[Path],
    out: Path,
    pair: str = "TUD-Campus acf",
    filters: tuple[int, ...] = (40, 120, 400, 800),
) -> None:
    chosen = {each.name: each for each in read_pairs(data)}[pair]

    def measure(features: str, count: int) -> float:
        result = run(chosen, PaperSettings(features, hierarchy=HierarchySettings(LevelSettings(filters=count))))
        return ap_with(chosen, fuse(result.standing, result.margins["svm"]))

    rows = {
        features: {
            str(count): kept_in(out / f"{pair} {features} {count}.pickle", lambda f=features, n=count: measure(f, n))
            for count in filters
        }
        for features in ("hybrid", "generative")
    }
    axes = Figure(layout="constrained").subplots()
    for features, row in rows.items():
        axes.plot(filters, list(row.values()), "o-", label=features)
    axes.axhline(ap_with(chosen, chosen.boxes.score), color="grey", label="detector")
    axes.set(title=pair, xlabel="filters at each level", ylabel="AP50")
    axes.legend()
    axes.figure.savefig(out / "figure7.png")
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)

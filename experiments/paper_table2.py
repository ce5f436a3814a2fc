"""Table 2 of the adaptation paper, on classes other than people, with DETR's boxes.

    python experiments/paper_table2.py DATA/videos --out out/table2

The two clips are far too small to prove a gain: they show that other classes work.
"""

from pathlib import Path

import tyro
from pairs import Pair, kept_in, markdown
from paper_table1 import FEATURES, column, kept_run

import jaxdet
from jaxdet.adapt.pipeline import adapt
from jaxdet.jobs.adapt import LOW_THRESHOLD
from jaxdet.jobs.footage import footage_of
from jaxdet.metrics.detection import ap50


def main(
    data: tyro.conf.Positional[Path],
    out: Path,
    clips: tuple[tuple[str, str], ...] = (("DAVIS-horsejump-low", "horse"), ("KITTI-0001-cars", "car")),
) -> None:
    def measure(folder: str, name: str) -> dict[str, float]:
        video = data / folder / "video.mp4"
        boxes = jaxdet.detect(video, classes=[name], threshold=LOW_THRESHOLD)
        truth = jaxdet.read_boxes(data / folder / "gt.txt", truth=True).detections
        pair = Pair(folder, name, footage_of(jaxdet.open_video(video)), boxes, truth)
        rows = column(pair, {features: kept_run(pair, features, out) for features in FEATURES})
        return rows | {"jaxdet's default": ap50(adapt(pair.footage, boxes).detections, truth)}

    columns = {clip[1]: kept_in(out / f"{clip[0]}.pickle", lambda clip=clip: measure(*clip)) for clip in clips}
    print(markdown({row: {name: rows[row] for name, rows in columns.items()} for row in columns[clips[0][1]]}))


if __name__ == "__main__":
    tyro.cli(main)

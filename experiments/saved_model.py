"""The adapted model alone on footage that it never saw, beside DETR: adapt on a video's first half, run on its second.

    python experiments/saved_model.py DATA/videos/PETS09-S2L1 --out out/saved-model

Expect about DETR's AP50 at several times its speed. Both are timed warm, from the video file to boxes.
"""

import time
from dataclasses import replace
from pathlib import Path

import tyro
from pairs import markdown

import jaxdet
from jaxdet.media.encoding import write_video
from jaxdet.metrics.detection import ap50
from jaxdet.models import DETR


def main(folder: tyro.conf.Positional[Path], out: Path, detectors: tuple[str, ...] = ("acf", "detr")) -> None:
    video = jaxdet.open_video(folder / "video.mp4")
    half = video.frame_count // 2
    first, second = out / "first.mp4", out / "second.mp4"
    for path, frames in ((first, range(half)), (second, range(half, video.frame_count))):
        write_video(path, (((f.index - frames[0]) / video.fps, f.rgb) for f in video.frames(frames)), video.fps)
    truth = jaxdet.read_boxes(folder / "gt.txt", truth=True).detections
    truth = replace(truth, frame=truth.frame - half)[truth.frame >= half]

    def measure(model: Path | str, classes: list[str]) -> dict[str, float]:
        jaxdet.detect(second, model=model, stride=half)
        start = time.perf_counter()
        found = jaxdet.detect(second, model=model, classes=classes, threshold=0.02)
        seconds = time.perf_counter() - start
        return {"AP50": ap50(found, truth), "frames a second": (video.frame_count - half) / seconds}

    rows = {"DETR": measure(DETR, ["person"])}
    for detector in detectors:
        boxes = jaxdet.read_boxes(folder / f"det-{detector}.txt").detections
        jaxdet.adapt_video(first, out / detector, boxes[boxes.frame < half])
        rows[f"Adapted from {detector}"] = measure(out / detector, [])
    print(markdown(rows))


if __name__ == "__main__":
    tyro.cli(main)

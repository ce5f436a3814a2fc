"""The default method, stage by stage, beside the paper's method and published ones, on every pair.

    python experiments/adaptation_table.py DATA/videos --out out/adaptation [--time-on "PETS09-S2L1 acf"]

Expect the whole to gain about 17, 14 and 6 points of AP50 on the classic, deep and detr pairs.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import baselines
import numpy as np
import tyro
from fit_fusion import held_out_weights, kept_findings
from pairs import Pair, group_means, kept_in, markdown, read_pairs
from paper_table1 import kept_run

from jaxdet import Detections, write_boxes
from jaxdet.adapt.paper import on_scale_of
from jaxdet.adapt.pipeline import conclude, observe
from jaxdet.adapt.self_training import fuse
from jaxdet.metrics.detection import ap50, evaluate_detections

Timed = tuple[Detections, float]


def timed(compute: Callable[[], Detections]) -> Timed:
    start = time.perf_counter()
    return compute(), time.perf_counter() - start


def best_byte_track(pairs: list[Pair], out: Path) -> list[Timed]:
    """The best of six settings for each group, chosen with the truth: ByteTrack is tuned in its own favour."""

    def settings_of(pair: Pair) -> list[Timed]:
        tracked = [timed(partial(baselines.byte_tracks, pair.boxes, pair.footage.fps, high)) for high in (0.4, 0.7)]
        return [(baselines.smoothed(tracks, sigma), seconds) for tracks, seconds in tracked for sigma in (1, 2, 4)]

    trials = [kept_in(out / f"{pair.name} bytetrack.pickle", partial(settings_of, pair)) for pair in pairs]
    table = np.array([[ap50(boxes, pair.truth) for boxes, _ in row] for pair, row in zip(pairs, trials, strict=True)])
    groups = np.array([pair.group for pair in pairs])
    return [row[table[groups == pair.group].mean(0).argmax()] for pair, row in zip(pairs, trials, strict=True)]


def methods(pair: Pair, out: Path) -> dict[str, Timed]:
    paper, (findings, seconds) = kept_run(pair, "hybrid", out), kept_findings(pair, out)
    rescored = replace(pair.boxes, score=on_scale_of(pair.boxes.score, fuse(paper.standing, paper.margins["svm"])))
    observed = partial(observe, pair.footage, examined=np.arange(pair.footage.frame_count))
    both, more = timed(lambda: conclude(findings._replace(boxes=rescored, seen=observed(boxes=rescored).seen)))
    return {
        "Input": (pair.boxes, 0.0),
        "Seq-NMS": timed(partial(baselines.seq_nms, pair.boxes)),
        "Tubelet averaging": timed(partial(baselines.tubelet_averaging, pair.boxes)),
        "The paper's method": (rescored, paper.seconds),
        "Calibration": timed(lambda: conclude(findings._replace(timeline=findings.timeline.unlinked(), trust={}))),
        "+ tubelets": timed(lambda: conclude(observed(boxes=pair.boxes))),
        "+ student (the default)": (conclude(findings), seconds),
        "+ the paper's rescoring first": (both, seconds + paper.seconds + more),
    }


def print_times(pair: Pair) -> None:
    with TemporaryDirectory() as empty:
        results = methods(pair, Path(empty)) | {"ByteTrack, smoothed": best_byte_track([pair], Path(empty))[0]}
    print(markdown({name: {"seconds": seconds} for name, (_, seconds) in results.items()}))


def main(data: tyro.conf.Positional[Path], out: Path, time_on: str | None = None) -> None:
    pairs = read_pairs(data)
    if time_on:
        print_times({pair.name: pair for pair in pairs}[time_on])
        return
    results = [kept_in(out / f"{pair.name} methods.pickle", partial(methods, pair, out)) for pair in pairs]
    findings = [kept_findings(pair, out)[0] for pair in pairs]
    others, _ = held_out_weights(pairs, findings)
    for pair, result, seen, tracked in zip(pairs, results, findings, best_byte_track(pairs, out), strict=True):
        default, seconds = result["+ student (the default)"]
        write_boxes(out / f"{pair.name}.txt", default)
        result["The default, fitted without the video"] = conclude(seen, others[pair.video]), seconds
        result["ByteTrack, smoothed"] = tracked

    summary, each_pair, thresholds = {}, {}, {}
    for name in results[0]:
        scores = [evaluate_detections(result[name][0], pair.truth) for pair, result in zip(pairs, results, strict=True)]
        each_pair[name] = np.array([score.ap50 for score in scores])
        coco = group_means(pairs, [score.coco_ap for score in scores])
        summary[name] = {
            **{f"AP50 {group}": value for group, value in group_means(pairs, each_pair[name]).items()},
            **{f"COCO {group}": value for group, value in coco.items()},
            "worst gain": (each_pair[name] - each_pair["Input"]).min(),
        }
        lost = np.mean([score.best_f1 - score.f1_at_half for score in scores])
        thresholds[name] = group_means(pairs, [score.best_f1 for score in scores]) | {"lost at 0.5": lost}
    by_pair = {pair.name: {name: values[at] for name, values in each_pair.items()} for at, pair in enumerate(pairs)}
    print(markdown(summary), "Best F1", markdown(thresholds), "AP50", markdown(by_pair), sep="\n\n")


if __name__ == "__main__":
    tyro.cli(main)

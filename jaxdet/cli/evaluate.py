from dataclasses import asdict
from json import dumps
from pathlib import Path

from jaxdet.cli.output import say
from jaxdet.formats import ReadOptions


def run(
    detections: Path,
    truth: Path,
    /,
    json: bool = False,
    ignore_classes: bool = False,
    video: Path | None = None,
    depth: int = 1000,
    reading: ReadOptions = ReadOptions(),
) -> None:
    """Score boxes, or a ranking of shots, against the truth.

    Args:
        detections: A file or folder of boxes in any format, or the output of `jaxdet rank`.
        truth: The true objects in any format, or labels, or TREC judgments.
        json: Print the figures as JSON, in percent.
        ignore_classes: Compare boxes alone, even if both files have classes.
        video: The boxes' video, for files that need its size or its image names.
        depth: Where extended inferred AP cuts a ranking.
    """
    from jaxdet.jobs.evaluate import evaluate
    from jaxdet.jobs.evaluate_ranking import evaluate_ranking, is_ranking
    from jaxdet.metrics.detection import PROTOCOL

    if is_ranking(detections):
        ranking = evaluate_ranking(detections, truth, depth)
        lines = [f"{value:6.2f}  {concept}" for concept, value in ranking.ap.items()]
        for line in [dumps(asdict(ranking))] if json else [*lines, f"{ranking.map:6.2f}  mean {ranking.protocol}"]:
            say(line)
        return
    scores = evaluate(detections, truth, reading, ignore_classes, video)
    if json:
        say(dumps({**asdict(scores), "protocol": PROTOCOL}))
        return
    say(f"AP50     {scores.ap50:6.2f}  {PROTOCOL}")
    say(f"VOC AP   {scores.voc_ap:6.2f}  Pascal VOC, area under the curve; {scores.voc07_ap:.2f} at 11 points")
    say(f"COCO AP  {scores.coco_ap:6.2f}  COCO, IoU 0.5 to 0.95; {scores.coco_ap50:.2f} at 0.5")
    say(f"Best F1  {scores.best_f1:6.2f}  {scores.f1_at_half:.2f} at a score of 0.5")
    say(f"Recall   {scores.ceiling:6.2f}  of {scores.objects:,} objects, by all {scores.boxes:,} boxes")

"""The report's charts and tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxdet.boxes import Detections
from jaxdet.media.video import Video
from jaxdet.metrics.detection import precision_recall
from jaxdet.report.charts import Chart, chart

Log = Sequence[Mapping[str, Any]]
_TIME_BINS, _SCORE_BINS, _MOST_LOG_ROWS = 160, 30, 200


def clock(seconds: float, decimals: int = 1) -> str:
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    return (
        f"{hours}:{minutes:02}" if hours else str(minutes)
    ) + f":{rest:0{3 + decimals if decimals else 2}.{decimals}f}"


def objects_in_view(video: Video, before: Detections, after: Detections) -> Chart:
    def mean_count(boxes: Detections) -> tuple[np.ndarray, np.ndarray]:
        # A detector that saw every n-th frame found nothing in the others, but they were not empty.
        seen = np.unique(boxes.frame)
        stride = int(np.gcd.reduce(np.diff(seen))) if len(seen) > 10 else 1
        frames = np.arange(seen[0] % stride if len(seen) else 0, video.frame_count, stride)
        counts = np.bincount(boxes.frame, minlength=video.frame_count)[frames]
        parts = np.array_split(np.c_[frames / video.fps, counts], min(len(frames), _TIME_BINS))
        seconds, means = np.transpose([part.mean(0) for part in parts])
        return seconds, means

    series = {("before", "before"): mean_count(before), ("after", "after"): mean_count(after)}
    duration = max(video.frame_count - 1, 1) / video.fps
    return chart(
        "Confident boxes in a frame",
        "time",
        series,
        x_range=(0, duration),
        x_text=lambda x: clock(x, int(duration < 6)),
    )


def score_histogram(side: str, boxes: Detections) -> Chart:
    low, high = (boxes.score.min(), boxes.score.max()) if len(boxes) else (0, 1)
    spread = max(1, abs(low))
    span = (
        (0, 1)
        if 0 <= low <= high <= 1
        else (low, high)
        if high - low > 1e-9 * spread
        else (low - spread, high + spread)
    )
    counts, edges = np.histogram(boxes.score, _SCORE_BINS, span)
    outline = edges.repeat(2), np.r_[0, counts.repeat(2), 0]
    return chart(f"Boxes by score, {side}", "score", {(side, side): outline}, x_range=span, filled=True)


def precision_curves(before: Detections, after: Detections, truth: Detections) -> Chart:
    def envelope(boxes: Detections) -> tuple[np.ndarray, np.ndarray]:
        precision, recall = precision_recall(boxes, truth)
        recall, first = np.unique(recall, return_index=True)
        best = np.maximum.accumulate(precision[::-1])[::-1][first]
        return 100 * np.r_[0, recall, recall[-1:]], 100 * np.r_[best[:1], best, 0]

    series = {(side, side): envelope(boxes) for side, boxes in (("before", before), ("after", after))}
    return chart("Precision, %", "recall, %", series, x_range=(0, 100), y_top=100)


def training_charts(log: Log) -> list[Chart]:
    """Of the first class that was trained. The tables have the others."""
    log = [row for row in log if row.get("class_id") == log[0].get("class_id")]
    charts = []
    if len(rounds := [row for row in log if {"round", "positive", "negative", "hard"} <= row.keys()]) > 1:
        styles = {"positive": ("objects", "after"), "negative": ("background", "lost"), "hard": ("undecided", "before")}
        numbers = [row["round"] for row in rounds]
        series = {style: (numbers, [row[key] for row in rounds]) for key, style in styles.items()}
        charts.append(chart("Training examples", "round", series))
    losses = defaultdict(list)
    for row in log:
        if "loss" in row:
            losses[f"level {row['level']}" if "level" in row else "loss"].append(row)
    for name, rows in losses.items():
        axis = next(
            (key for key in ("step", "round") if len({row.get(key) for row in rows} - {None}) == len(rows)), None
        )
        if len(rows) > 1:
            x = [row[axis] for row in rows] if axis else range(1, len(rows) + 1)
            title = "Loss" if name == "loss" else f"Loss, {name}"
            charts.append(chart(title, axis or "entry", {(name, "after"): (x, [row["loss"] for row in rows])}))
    return charts


def log_tables(log: Log) -> list[tuple[tuple[str, ...], list[list[Any]], int]]:
    """For each kind of row: its keys, its first rows, and how many more there are."""
    kinds = defaultdict(list)
    for row in log:
        kinds[tuple(row)].append(list(row.values()))
    return [(keys, rows[:_MOST_LOG_ROWS], max(len(rows) - _MOST_LOG_ROWS, 0)) for keys, rows in kinds.items()]

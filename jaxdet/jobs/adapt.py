"""Adapting a detector's boxes to one video."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jaxdet.adapt.outcome import Stage
from jaxdet.adapt.paper import adapt_by_paper
from jaxdet.adapt.settings import PaperSettings
from jaxdet.boxes import Detections
from jaxdet.files import atomic_path, refuse_overwrite
from jaxdet.folders import others_files
from jaxdet.formats import ReadOptions, output_path, read_boxes, write_boxes
from jaxdet.jobs.footage import footage_of
from jaxdet.media.video import Video, open_video
from jaxdet.metrics.detection import ap50


@dataclass(frozen=True)
class AdaptResult:
    video: Video
    before: Detections
    after: Detections
    stages: list[Stage]
    written: list[Path]
    ap50: tuple[float, float] | None
    """Before and after, if the truth was given."""
    seconds: dict[str, float]


def adapt_video(
    video: Path | str,
    out: Path | str,
    detections: Path | str,
    *,
    truth: Path | str | None = None,
    method: Literal["paper"] = "paper",
    seed: int = 0,
    fps: float | None = None,
    rotation: int | None = None,
    reading: ReadOptions = ReadOptions(),
    paper: PaperSettings = PaperSettings(),
) -> AdaptResult:
    """Improve a detector's boxes on one video, with no labels, and write them to `out` in the format they came in."""
    out, seconds = Path(out), {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[step] = time.perf_counter() - start

    source = open_video(video, fps, rotation)
    given = read_boxes(detections, reading, source)
    objects = read_boxes(truth, reading, source, truth=True).detections if truth else None
    written = [output_path(out, given), out / "log.jsonl"]
    refuse_overwrite(written, [source.path, given.path, Path(truth) if truth else None])
    if not written[0].suffix:
        others_files(written[0])
    out.mkdir(parents=True, exist_ok=True)
    log: list[dict] = []
    with timed("adapting"):
        adapted = adapt_by_paper(footage_of(source), given.detections, paper, seed, log.append)
    with atomic_path(written[1]) as scratch:
        scratch.write_text("".join(json.dumps(row) + "\n" for row in log))
    write_boxes(written[0], adapted.detections, given, source)
    figures = None if objects is None else (ap50(given.detections, objects), ap50(adapted.detections, objects))
    return AdaptResult(source, given.detections, adapted.detections, adapted.stages, written, figures, seconds)

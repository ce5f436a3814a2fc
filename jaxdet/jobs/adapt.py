"""`jaxdet adapt`: from a video, and perhaps a detector's boxes, to better boxes."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from jaxdet.adapt.outcome import Stage
from jaxdet.adapt.paper import adapt_by_paper
from jaxdet.adapt.pipeline import adapt
from jaxdet.adapt.settings import AdaptSettings, PaperSettings
from jaxdet.boxes import Detections
from jaxdet.errors import JaxdetError
from jaxdet.files import atomic_path, refuse_folder, refuse_overwrite
from jaxdet.folders import others_files, write_folder
from jaxdet.formats import BoxFile, ReadOptions, output_path, read_boxes, write_boxes
from jaxdet.formats.fit import check_record
from jaxdet.formats.student import write_student
from jaxdet.jobs.detect import detect_video, load_detector
from jaxdet.jobs.evaluate import comparable
from jaxdet.jobs.footage import footage_of
from jaxdet.media.video import Video, open_video
from jaxdet.metrics.detection import ap50
from jaxdet.models import DETR
from jaxdet.report.page import write_report
from jaxdet.report.run import AdaptRun

LOW_THRESHOLD, _PRESENT = 0.005, 0.5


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
    detections: Path | str | Detections | None = None,
    *,
    truth: Path | str | None = None,
    method: Literal["default", "paper"] = "default",
    classes: Sequence[str] = (),
    model: Path | str = DETR,
    seed: int = 0,
    fps: float | None = None,
    rotation: int | None = None,
    reading: ReadOptions = ReadOptions(),
    settings: AdaptSettings = AdaptSettings(),
    paper: PaperSettings = PaperSettings(),
    command: str = "",
) -> AdaptResult:
    """Make a detector better on one video, with no labels.

    Args:
        video: A video file or a folder of frames.
        out: The folder for `detections.*`, `model/`, `report.html` and `log.jsonl`.
        detections: The detector's boxes, as a record or a file in any format. Without them, `model` is run first.
        truth: True boxes. They only add figures to the result and the report.
        method: `paper` learns features from the video and changes only the scores.
        classes: Without `detections`, the names of the classes to find. By default, all that are in view.
        model: Without `detections`, a DETR on the Hugging Face Hub or in a folder.
        seed: Fixes the result.
        fps: Frames a second, where the video does not say or is wrong.
        rotation: Degrees to turn the stored picture anticlockwise, in place of the file's rotation tag.
        reading: What the files of boxes cannot say about themselves.
        settings: The stages of the default method.
        paper: The settings of the paper's method.
        command: The command line to show in the report.
    """
    if method not in ("default", "paper"):
        raise JaxdetError(f"the method must be 'default' or 'paper', not {method!r}")
    if detections is not None and (classes or model != DETR):
        raise JaxdetError("--classes and --model choose what to detect, so they cannot go with --detections")
    if seed < 0 or settings.student_steps < 1:
        raise JaxdetError("--seed must be 0 or more, and --student-steps 1 or more")
    out, seconds = Path(out), {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[step] = time.perf_counter() - start

    with timed("reading"):
        source = open_video(video, fps, rotation).verify()
        like = read_boxes(detections, reading, source) if isinstance(detections, Path | str) else None
        labels = None if truth is None else read_boxes(truth, reading, source, truth=True)
    answer, report, log_file, folder = output_path(out, like), out / "report.html", out / "log.jsonl", out / "model"
    _check_outputs([answer, report, log_file, folder], [source.path, *(file.path for file in (like, labels) if file)])
    if labels and labels.detections.extra["ignore"].all():
        raise JaxdetError(f"{labels.path}: has no objects to score against")
    if like:
        given = like
    elif isinstance(detections, Detections):
        check_record(detections, source)
        given = _as_file(detections)
    else:
        with timed("detecting"):
            given = _as_file(_detect_first(source, model, classes))

    before, footage, frames = given.detections, footage_of(source), np.arange(source.frame_count)
    log: list[dict] = []
    with timed("adapting"):
        if method == "paper":
            adapted = adapt_by_paper(footage, before, paper, seed, log.append)
        else:
            adapted = adapt(footage, before, settings, frames[given.examined(frames)], seed, log.append)

    objects, figures = None, None
    if labels:
        (old, objects), (new, _) = (
            comparable(replace(given, detections=d), labels) for d in (before, adapted.detections)
        )
        figures = ap50(old, objects), ap50(new, objects)
    used = {"method": method, "seed": seed, **asdict(paper if method == "paper" else settings)}
    # The boxes are written last, so that their file means that the run finished.
    with timed("writing"):
        if adapted.student:
            write_student(folder, adapted.student)
        elif folder.exists():
            # An earlier run's model would pass for this run's.
            write_folder(folder, {})
        with atomic_path(log_file) as scratch:
            scratch.write_text("".join(json.dumps(row) + "\n" for row in log))
        shown = (source, before, adapted.detections, adapted.stages, log, adapted.filters, objects, command)
        write_report(report, AdaptRun(*shown, used, seconds, judged=(labels or given).examined))
        write_boxes(answer, adapted.detections, like, source)
    written = [answer, *[folder] * bool(adapted.student), report, log_file]
    return AdaptResult(source, before, adapted.detections, adapted.stages, written, figures, seconds)


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Everything that can fail about the outputs fails before the work."""
    refuse_overwrite(outputs, inputs)
    for path in outputs:
        if path.suffix:
            refuse_folder(path)
        else:
            others_files(path)
    outputs[0].parent.mkdir(parents=True, exist_ok=True)


def _as_file(boxes: Detections) -> BoxFile:
    return BoxFile(Path("the detections"), "csv", replace(boxes, source_row=np.arange(len(boxes))), scored=True)


_last_detector = lru_cache(1)(load_detector)


def _detect_first(video: Video, model: Path | str, classes: Sequence[str]) -> Detections:
    """Adaptation goes by rank, so a class of which the detector is never sure is left out, not believed."""
    found = detect_video(video, _last_detector(model), classes, LOW_THRESHOLD)
    present = np.unique(found.class_id[found.score >= _PRESENT]).tolist()
    return replace(
        found[np.isin(found.class_id, present)], class_names={key: found.class_names[key] for key in present}
    )

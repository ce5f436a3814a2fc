"""`report.html`: one file that shows what adaptation changed, with no script and nothing loaded from outside."""

import platform
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

import jaxdet
from jaxdet.boxes import Detections
from jaxdet.files import atomic_path
from jaxdet.metrics.detection import PROTOCOL, evaluate_detections
from jaxdet.report import figures
from jaxdet.report.changes import NOTABLE_SHIFT, Changes, compare
from jaxdet.report.pictures import filter_sheet
from jaxdet.report.run import AdaptRun
from jaxdet.report.scenes import cut_pictures

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "av")


def _counts(run: AdaptRun, changes: Changes) -> dict[str, int]:
    origin = np.asarray(run.after.extra.get("origin", np.full(len(run.after), "")))
    return {
        "before": len(run.before),
        "after": len(run.after),
        "found": int(changes.new.sum()),
        "filled": int((changes.new & (origin == "filled")).sum()),
        "moved": int((changes.overlap < 1).sum()),
        "raised": int((changes.shift > NOTABLE_SHIFT).sum()),
        "lowered": int((changes.shift < -NOTABLE_SHIFT).sum()),
        "removed": len(run.before) - len(np.unique(changes.source[~changes.new])),
    }


def _accuracy(run: AdaptRun, truth: Detections) -> dict[str, Any]:
    before, after = (boxes[run.judged(boxes.frame)] for boxes in (run.before, run.after))
    return {
        "before": evaluate_detections(before, truth),
        "after": evaluate_detections(after, truth),
        "curves": figures.precision_curves(before, after, truth),
        "protocol": PROTOCOL,
    }


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _cell(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float | np.floating) else str(value)


def write_report(path: Path, run: AdaptRun) -> None:
    changes = compare(run.before, run.after)
    scenes, galleries = cut_pictures(run, changes)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxdet.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(cell=_cell, clock=figures.clock, thousands="{:,}".format)
    page = templates.get_template("report.html").render(
        run=run,
        counts=_counts(run, changes),
        notable=round(100 * NOTABLE_SHIFT),
        scenes=scenes,
        galleries=galleries,
        timeline=figures.objects_in_view(run.video, run.before[changes.shown_before], run.after[changes.shown_after]),
        histograms=[figures.score_histogram("before", run.before), figures.score_histogram("after", run.after)],
        accuracy=None if run.truth is None else _accuracy(run, run.truth),
        training=figures.training_charts(run.log),
        tables=figures.log_tables(run.log),
        filters=None if run.filters is None else filter_sheet(run.filters),
        settings=list(_flat(run.settings)),
        timings=[(step, f"{seconds:.1f}") for step, seconds in run.timings.items()],
        versions=[
            ("jaxdet", jaxdet.__version__),
            ("Python", platform.python_version()),
            *((name, version(name)) for name in _LIBRARIES),
            ("system", f"{platform.system()} {platform.machine()}"),
        ],
    )
    with atomic_path(path) as scratch:
        scratch.write_bytes(page.encode(errors="backslashreplace"))

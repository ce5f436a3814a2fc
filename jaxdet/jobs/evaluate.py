"""Scoring a file of boxes against the truth."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxdet.boxes import ABSENT, Detections
from jaxdet.errors import JaxdetError
from jaxdet.formats import BoxFile, ReadOptions
from jaxdet.formats.boxfile import Request
from jaxdet.formats.columns import check_boxes
from jaxdet.formats.documents import collector_paused
from jaxdet.formats.reading import load, require_size
from jaxdet.metrics.detection import DetectionScores, evaluate_detections

log = logging.getLogger(__name__)


def comparable(found: BoxFile, truth: BoxFile) -> tuple[Detections, Detections]:
    """Both files' boxes, on the frames that both looked at."""
    keep, judged = truth.examined(found.detections.frame), found.examined(truth.detections.frame)
    if not keep.all():
        log.warning(
            "%s: %d boxes lie in frames that %s does not cover, and are left out", found.path, (~keep).sum(), truth.path
        )
    if not judged.all():
        log.warning("%s: covers one frame in %d, so only those frames are scored", found.path, found.stride)
    return found.detections[keep], truth.detections[judged]


def _check_classes(found: BoxFile, truth: BoxFile) -> None:
    for named, numbered in ((found, truth), (truth, found)):
        kinds = max(len(np.unique(side.detections.class_id)) for side in (named, numbered))
        has_ids = (numbered.detections.class_id != ABSENT).any() and not numbered.detections.class_names
        if not named.has_class_ids and named.detections.class_names and has_ids and kinds > 1:
            raise JaxdetError(
                f"{named.path} only names its classes and {numbered.path} only numbers them; add names "
                "(classes.txt in an Ultralytics folder) or give --ignore-classes"
            )


@collector_paused()
def evaluate(
    detections: Path | str | Detections,
    truth: Path | str | Detections,
    options: ReadOptions = ReadOptions(),
    ignore_classes: bool = False,
    video: Path | str | None = None,
) -> DetectionScores:
    """AP and F1 of boxes against the truth, in percent. Either may be a record, or a file in any format.

    Args:
        detections: The boxes to score.
        truth: The true objects.
        options: What the files cannot say about themselves.
        ignore_classes: Compare boxes alone, even if both sides have classes.
        video: The boxes' video, for files that need its size or its image names.
    """
    clip = None
    if video:
        # Not at the top: decoders take longer to import than most files take to score.
        from jaxdet.media.video import open_video

        clip = open_video(video)

    def opened(boxes: Path | str | Detections, is_truth: bool, other: BoxFile | None) -> BoxFile:
        if not isinstance(boxes, Detections):
            return load(Request(Path(boxes), options, is_truth, clip, other))
        name = "the truth" if is_truth else "the detections"
        check_boxes(boxes, lambda row: f"{name}, box {row}")
        return BoxFile(Path(name), "csv", boxes, True)

    labels = opened(truth, True, None)
    found = opened(detections, False, labels)
    # Results that took their frames from the truth's image ids agree with it, whatever those frames are.
    joined_by_id = bool(labels.image_ids) and found.image_ids is labels.image_ids
    if (labels.doubt and not joined_by_id) or (labels.format == "ultralytics" and labels.size is None):
        labels = opened(truth, True, found)
    if doubt := found.doubt or (None if joined_by_id else labels.doubt):
        raise JaxdetError(doubt)
    if found.format != labels.format or found.size != labels.size:
        require_size(found)
        require_size(labels)
    if found.size and labels.size and found.size != labels.size:
        sizes = "{}x{} but {} for {}x{}".format(*found.size, labels.path, *labels.size)
        raise JaxdetError(f"{found.path} was made for frames of {sizes}")
    boxes, objects = comparable(found, labels)
    if ignore_classes:
        boxes = replace(boxes, class_id=np.full(len(boxes), ABSENT))
    else:
        _check_classes(found, labels)
    try:
        return evaluate_detections(boxes, objects)
    except JaxdetError as error:
        raise JaxdetError(f"{labels.path}: {error}") from error

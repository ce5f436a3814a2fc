"""Detecting with the model that `adapt` saved."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from jaxdet.adapt.camera import median_background, shows
from jaxdet.adapt.crops import Pixels
from jaxdet.adapt.student.detector import Student, run_student
from jaxdet.boxes import Detections
from jaxdet.jobs.footage import footage_of
from jaxdet.media.video import Video
from jaxdet.models.detector import Candidates, Detector


def student_detector(student: Student, video: Video) -> Detector:
    """The student as a detector for `video`, with its classes numbered from 0. `with_own_classes` undoes that."""
    pyramid = student.pyramid
    # Footage of another shape keeps the objects' own shape.
    widening = video.width / video.height * pyramid.frame_size[1] / pyramid.frame_size[0]
    size = max(1, round(pyramid.size[0] * widening)), pyramid.size[1]
    if student.background is not None and not video.damage:
        first = next(video.frames([0], size)).rgb
        if not shows(first, student.background):
            student = replace(student, background=median_background(footage_of(video), size))

    def find(pictures: Iterable[Pixels]) -> Iterator[Candidates]:
        slope, intercept = student.calibration
        for _, boxes in run_student(student, pictures):
            of_class = boxes.class_id[:, None] == np.array(student.class_ids)
            chance = expit(slope * logit(boxes.score.clip(1e-6, 1 - 1e-6)) + intercept)
            yield Candidates(boxes.xyxy / np.tile(size, 2), np.where(of_class, chance[:, None], -1.0))

    names = [student.class_names.get(key, "object" if key < 0 else str(key)) for key in student.class_ids]
    return Detector(find, lambda *_: size[::-1], dict(enumerate(names)))


def with_own_classes(found: Detections, student: Student) -> Detections:
    return replace(found, class_id=np.array(student.class_ids)[found.class_id], class_names=student.class_names)

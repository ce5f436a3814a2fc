"""What the detector and the student saw, as one record.

Its `extra` columns are `detector` and `student`, each one's belief in a box from 0 to 1, `look`, and `given`: the
box's position among the detector's boxes, or `ABSENT`. Its `score` is their joint belief.
"""

from dataclasses import replace

import numpy as np
from jaxtyping import Float
from scipy.optimize import linear_sum_assignment
from scipy.special import expit

from jaxdet.adapt.confidence import confident, distinct, frame_and_class
from jaxdet.adapt.crops import Footage
from jaxdet.adapt.looks import LOOK_SIZE, looks
from jaxdet.adapt.student.detector import Student, run_student
from jaxdet.boxes import ABSENT, Detections, area, group_rows, iou, suppressors
from jaxdet.progress import track

EVEN_DEPTH = 1.9
"""The depth in the ranking at which a box is as likely right as wrong."""
STUDENT_ALONE = 0.45
"""The score from which a box of the student's counts without the detector."""
STUDENT_PULL = 3.5
"""How much more the student's box weighs than the detector's: it has averaged away much of the detector's jitter."""
_STEEPNESS = 2.5
_REPEAT_DEPTH = 2.0
_PRESENT_BELIEF = 0.3
_DUPLICATE_IOU, _SAME_OBJECT_IOU = 0.6, 0.45
_LOOK_WIDTH = 960


def _depth(boxes: Detections) -> np.ndarray:
    """How far down the ranking each box lies, where the last confident box lies at 1.

    Distinct boxes add their size, so a thresholded detector's last box lies near 2 however small its objects are.
    Repeats add much more: they are what a detector gives once it has run out of objects.
    """
    sure, size = confident(boxes), np.sqrt(area(boxes.xyxy))
    length = np.where(distinct(boxes), (size / size[sure].mean()).clip(max=1), _REPEAT_DEPTH)
    _, rank = np.unique(-boxes.score, return_inverse=True)
    tied = np.bincount(rank, length)
    return (np.cumsum(tied) - tied / 2)[rank] / length[sure].sum()


def belief_by_rank(boxes: Detections) -> Float[np.ndarray, " boxes"]:
    """By rank within a class, as far as the class's best boxes stand well among all classes.

    Within its class alone, the best box of a class that is not in the video would be believed. Among all classes
    alone, a class that the detector scores a little lower than another would be doubted.
    """

    def belief(some: Detections) -> np.ndarray:
        return expit(_STEEPNESS * (EVEN_DEPTH - _depth(some))) * (area(some.xyxy) > 0)

    overall, classes = belief(boxes), list(group_rows(boxes.class_id))
    for _, rows in classes if len(classes) > 1 else ():
        if (sure := confident(boxes[rows])).any():
            presence = min(1, np.median(overall[rows][sure]) / _PRESENT_BELIEF)
            overall[rows] = np.maximum(overall[rows], presence * belief(boxes[rows]))
    return overall


def from_detector(boxes: Detections) -> Detections:
    """The detector's boxes without their near-duplicates."""
    belief = belief_by_rank(boxes)
    kept = np.zeros(len(boxes), bool)
    for _, rows in group_rows(frame_and_class(boxes)):
        kept[rows] = suppressors(boxes.xyxy[rows], boxes.score[rows], _DUPLICATE_IOU) == np.arange(len(rows))
    extra = {"detector": belief, "student": np.zeros(len(boxes)), "given": np.arange(len(boxes))}
    return replace(boxes, score=belief, extra=extra)[kept]


def with_looks(sightings: Detections, footage: Footage) -> Detections:
    zoom = min(1.0, _LOOK_WIDTH / footage.size[0])
    size = round(footage.size[0] * zoom), max(1, round(footage.size[1] * zoom))
    groups, look = dict(group_rows(sightings.frame)), np.zeros((len(sightings), LOOK_SIZE), np.float16)
    pictures = track(footage.read(np.array(list(groups)), size), "Reading colours", len(groups))
    for rows, picture in zip(groups.values(), pictures, strict=True):
        look[rows] = looks(picture, sightings.xyxy[rows] * zoom)
    return replace(sightings, extra={**sightings.extra, "look": look})


def from_student(student: Student, footage: Footage, frames: np.ndarray) -> Detections:
    """The student's boxes in `frames`, with their looks."""
    stretch = np.tile(np.divide(footage.size, student.pyramid.size), 2)
    found = track(run_student(student, footage.read(frames, student.pyramid.size)), "Running the student", len(frames))
    return Detections.collect(
        replace(boxes, frame=boxes.frame + frame, xyxy=boxes.xyxy * stretch, extra={"look": looks(picture, boxes.xyxy)})
        for frame, (picture, boxes) in zip(frames, found, strict=True)
    )


def joined(seen: Detections, proposals: Detections) -> Detections:
    """Average the boxes on which both agree, and add those that the student alone is fairly sure of."""
    xyxy, student, used = seen.xyxy.copy(), np.zeros(len(seen)), np.zeros(len(proposals), bool)
    proposed = dict(group_rows(frame_and_class(proposals)))
    for key, rows in group_rows(frame_and_class(seen)):
        if key not in proposed:
            continue
        others = proposed[key]
        overlap = iou(seen.xyxy[rows], proposals.xyxy[others])
        gain = (overlap > _SAME_OBJECT_IOU) * overlap * np.outer(seen.score[rows] + 0.1, proposals.score[others])
        first, second = linear_sum_assignment(gain, maximize=True)
        matched = gain[first, second] > 0
        ours, theirs = rows[first[matched]], others[second[matched]]
        student[ours], used[theirs] = proposals.score[theirs], True
        pull = STUDENT_PULL * student[ours] ** 4
        xyxy[ours] += (pull / (pull + seen.score[ours] / 2 + 0.05))[:, None] * (proposals.xyxy[theirs] - xyxy[ours])
    new = proposals[~used & (proposals.score >= STUDENT_ALONE)]
    columns = {"detector": np.zeros(len(new)), "student": new.score, "given": np.full(len(new), ABSENT)}
    both = Detections.concatenate(
        [
            replace(seen, xyxy=xyxy, extra={**seen.extra, "student": student}),
            replace(new, extra={**new.extra, **columns}),
        ]
    )
    return replace(both, score=(both.extra["detector"] + both.extra["student"] ** 2) / 2)

"""The evidence for each box of the tubelets, in terms that mean the same for any detector, video and class."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float, Int
from scipy.ndimage import correlate1d

from jaxdet.adapt.bridging import bridge_gaps
from jaxdet.adapt.linking import Sightings, link_neighbours
from jaxdet.adapt.timeline import FIXED_SLIDE, Timeline
from jaxdet.adapt.tubelets import gaussian, make_tubelets
from jaxdet.boxes import ABSENT, Detections, area, group_rows, intersection, iou

_WORTH_LINKING = 0.005
NEAR_SECONDS = 0.3
_STILL_IOU = 0.65
_STILL_SECONDS = (2.0, 20.0)


def weigh(sightings: Detections, timeline: Timeline, frame_size: tuple[int, int]) -> Detections:
    """Link one class into tubelets. The result's `extra` columns are the evidence, with `given` and `still`."""
    boxes = sightings[sightings.score >= _WORTH_LINKING]
    if not len(boxes):
        return boxes
    step, shots, rate = timeline.step_of(boxes.frame), timeline.camera.shot, timeline.rate
    seen = Sightings(step, shots[step], boxes.xyxy - timeline.slide(step), boxes.score, boxes.extra["look"])
    tubes = make_tubelets(seen, bridge_gaps(seen, link_neighbours(seen, rate), rate), shots, rate)
    xyxy, sighted = tubes.xyxy + timeline.slide(tubes.step), tubes.sighting != ABSENT

    beliefs = np.stack([boxes.extra["detector"], boxes.extra["student"] ** 2], 1)[tubes.sighting] * sighted[:, None]
    near, still = np.zeros_like(beliefs), np.zeros(len(xyxy), bool)
    kernel = gaussian(max(0.5, NEAR_SECONDS * rate))[1]
    for _, rows in group_rows(tubes.track):
        near[rows] = correlate1d(beliefs[rows], kernel, axis=0, mode="constant")
        if len(rows) >= _STILL_SECONDS[0] * rate:
            still[rows] = _stands_still(xyxy[rows], tubes.step[rows], timeline, frame_size[0])
    # Frames that lie beyond the ends of a shot count neither for an object nor against it.
    within = np.concatenate([correlate1d(np.ones(len(rows)), kernel, mode="constant") for _, rows in group_rows(shots)])
    near /= within[tubes.step, None]
    counts = np.bincount(tubes.track, sighted)
    overall = np.stack([np.bincount(tubes.track, column) / counts for column in beliefs.T], 1)[tubes.track]

    strength = (beliefs + near + overall).sum(1) / (6 if boxes.extra["student"].any() else 3)
    repeated, covered = _overlaps(xyxy, tubes.step, strength)
    evidence = {
        **{
            f"{source}_{span}": values[:, column]
            for column, source in enumerate(("detector", "student"))
            for span, values in (("here", beliefs), ("near", near), ("overall", overall))
        },
        "sighted": sighted * 1.0,
        "gap": np.sqrt(tubes.gap / rate),
        "beyond": np.sqrt(tubes.beyond / rate),
        "outside": 1 - intersection(xyxy, np.array([[0, 0, *frame_size]]))[:, 0] / area(xyxy),
        "repeated": (repeated - 0.4).clip(0),
        "covered": covered * sighted,
        "hidden": covered * ~sighted,
        "still": still,
        "given": np.where(sighted, boxes.extra["given"][tubes.sighting], ABSENT),
    }
    weighed = Detections.from_arrays(
        timeline.frames[tubes.step], xyxy, strength, boxes.class_id[0], tubes.track, boxes.class_names
    )
    return replace(weighed, extra=evidence)


def _overlaps(
    xyxy: Float[np.ndarray, "boxes 4"], step: Int[np.ndarray, " boxes"], strength: Float[np.ndarray, " boxes"]
) -> tuple[np.ndarray, np.ndarray]:
    """How far a stronger box repeats each box, and how much of it one covers. Cover explains a miss."""
    repeated, covered = np.zeros((2, len(xyxy)))
    for _, rows in group_rows(step):
        stronger = (strength[rows][None] > strength[rows][:, None]) * (2 * strength[rows][None]).clip(max=1)
        repeated[rows] = (iou(xyxy[rows], xyxy[rows]) * stronger).max(1)
        covered[rows] = (intersection(xyxy[rows], xyxy[rows]) * stronger).max(1) / area(xyxy[rows])
    return repeated, covered


def _stands_still(xyxy: np.ndarray, step: np.ndarray, timeline: Timeline, frame_width: int) -> np.ndarray:
    """The boxes of a track that keep one place before a fixed camera, for half their shot or for a long time."""
    at_home = iou(xyxy, np.median(xyxy, 0)[None])[:, 0] > _STILL_IOU
    half_shot = (timeline.camera.shot == timeline.camera.shot[step[0]]).sum() / 2
    lasting = at_home.sum() >= np.clip(half_shot, *np.multiply(_STILL_SECONDS, timeline.rate))
    return at_home & lasting & (np.ptp(timeline.camera.offset[step], axis=0).max() < FIXED_SLIDE * frame_width)

"""The answer: tubelet boxes tied back to the detector's rows, with the rest of its boxes below them."""

from dataclasses import replace

import numpy as np

from jaxdet.adapt.confidence import best_overlap
from jaxdet.boxes import ABSENT, Detections, area, group_rows

FAINT = 0.01
"""A new box is not written below this probability, and the detector's unlinked boxes all score below it."""
_UNMOVED = 0.01  # Of the box's size.
_REPEAT_IOU = 0.5


def assemble(boxes: Detections, seen: Detections, tubes: Detections, frame_size: tuple[int, int]) -> Detections:
    """`tubes` are scored tubelets, and `seen` is what `sightings.from_detector` made of the detector's `boxes`."""
    limits = np.tile(frame_size, 2)
    if ((boxes.xyxy > -1.5) & (boxes.xyxy < limits + 1.5)).all():
        # This detector stops its boxes at the frame's edge, so ours do too.
        tubes = replace(tubes, xyxy=tubes.xyxy.clip(0, limits))
    given = tubes.extra["given"]
    original, new = boxes[given], given == ABSENT
    shift = np.abs(tubes.xyxy - original.xyxy).max(1)
    unmoved = ~new & (shift <= np.maximum(0.5, _UNMOVED * np.sqrt(area(original.xyxy))))
    origin = np.select([unmoved, ~new, tubes.extra["sighted"] > 0], ["kept", "moved", "found"], "filled")
    tubes = replace(
        tubes,
        xyxy=np.where(unmoved[:, None], original.xyxy, tubes.xyxy.round(2)),
        source_row=np.where(new, ABSENT, original.source_row),
        extra={"origin": origin, "given_id": np.where(new, ABSENT, original.track_id)},
    )[~new | ((tubes.score >= FAINT) & (area(tubes.xyxy) > 1))]

    rest = boxes[np.setdiff1d(seen.extra["given"], given)]
    rest = rest[best_overlap(rest, tubes[tubes.score > 0.5], same_class=True) < _REPEAT_IOU]
    rank = np.searchsorted(np.sort(rest.score), rest.score, "right") / max(1, len(rest))
    rest = replace(
        rest,
        score=rank * min(FAINT, tubes.score.min(initial=FAINT)) / 2,
        track_id=tubes.track_id.max(initial=-1) + 1 + np.arange(len(rest)),
        extra={"origin": np.full(len(rest), "kept"), "given_id": rest.track_id},
    )
    both = Detections.concatenate([tubes, rest])
    both = replace(both, class_names=boxes.class_names, track_id=_track_ids(both, boxes.track_id.max(initial=0)))
    return replace(both, extra={"origin": both.extra["origin"]})[np.lexsort((-both.score, both.frame))]


def recalibrated(boxes: Detections, score: np.ndarray) -> Detections:
    """The detector's boxes as they were, each a track of its own, with new scores."""
    alone = replace(boxes, score=score, track_id=np.arange(len(boxes)), extra={"given_id": boxes.track_id})
    ids = _track_ids(alone, boxes.track_id.max(initial=0))
    return replace(alone, track_id=ids, extra={"origin": np.full(len(boxes), "kept")})


def _track_ids(boxes: Detections, highest_given: int) -> np.ndarray:
    """Given ids stay. Other boxes take the id that was given before them on their track, or else a new one."""
    given = boxes.extra["given_id"]
    strength = np.bincount(boxes.track_id, boxes.score)
    ids = (max(highest_given, 0) + 1 + np.argsort(np.argsort(-strength, kind="stable")))[boxes.track_id]
    named = given != ABSENT
    taken = set(zip(boxes.frame[named], boxes.class_id[named], given[named], strict=True))
    for _, rows in group_rows(boxes.track_id) if named.any() else ():
        known = np.flatnonzero(named[rows])
        for place in np.flatnonzero(~named[rows]) if len(known) else ():
            row, heir = rows[place], given[rows[known[max(0, int(np.searchsorted(known, place)) - 1)]]]
            if (key := (boxes.frame[row], boxes.class_id[row], heir)) not in taken:
                taken.add(key)
                ids[row] = heir
    return np.where(named, given, ids)

"""Published ways to improve boxes over time, for `adaptation_table.py`.

ByteTrack comes from its own package: `pip install --no-deps trackers pydeprecate`, beside the `test` extra.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from jaxdet.adapt.sightings import from_detector
from jaxdet.boxes import Detections, group_rows, iou


def _believed(boxes: Detections) -> Detections:
    """These methods need probabilities, so they are given jaxdet's own, and its merging of duplicates."""
    return replace(from_detector(boxes), extra={})


def seq_nms(boxes: Detections, link: float = 0.5, suppress: float = 0.3) -> Detections:
    """Han et al. 2016: take the best chain of overlapping boxes, give it its mean score, drop its rivals, repeat."""
    boxes = _believed(boxes)
    boxes = boxes[boxes.score > 0.01]
    frames = dict(group_rows(boxes.frame))
    earlier: dict[int, list[int]] = {row: [] for row in range(len(boxes))}
    later: dict[int, list[int]] = {row: [] for row in range(len(boxes))}
    for frame, rows in frames.items():
        before = frames.get(frame - 1, rows[:0])
        for i, j in np.argwhere(iou(boxes.xyxy[rows], boxes.xyxy[before]) > link):
            earlier[rows[i]].append(before[j])
            later[before[j]].append(rows[i])
    total, free, score = np.zeros(len(boxes)), np.ones(len(boxes), bool), np.zeros(len(boxes))
    changed = set(range(len(boxes)))
    while free.any():
        while changed:
            first = boxes.frame[list(changed)].min()
            for row in changed.intersection(frames[first].tolist()):
                changed.remove(row)
                best = free[row] * (boxes.score[row] + max((total[other] for other in earlier[row]), default=0))
                changed.update(later[row] if best != total[row] else ())
                total[row] = best
        chain = [int(total.argmax())]
        while options := [other for other in earlier[chain[-1]] if free[other]]:
            chain.append(max(options, key=total.__getitem__))
        score[chain] = boxes.score[chain].mean()
        for row in chain:
            rows = frames[boxes.frame[row]]
            rivals = rows[iou(boxes.xyxy[[row]], boxes.xyxy[rows])[0] > suppress]
            free[rivals] = False
            changed.update(rivals.tolist())
    return replace(boxes, score=score)[score > 0]


def tubelet_averaging(boxes: Detections, link: float = 0.5) -> Detections:
    """Link greedily by overlap, and average each box's score with its tubelet's mean (as in Kang et al. 2016)."""
    boxes = _believed(boxes)
    frames, tubelet = dict(group_rows(boxes.frame)), np.arange(len(boxes))
    for frame, rows in frames.items():
        before = frames.get(frame - 1, rows[:0])
        overlap = iou(boxes.xyxy[rows], boxes.xyxy[before])
        for i in np.argsort(-boxes.score[rows]) if len(before) else ():
            if overlap[i, j := overlap[i].argmax()] > link:
                tubelet[rows[i]], overlap[:, j] = tubelet[before[j]], 0
    mean = np.bincount(tubelet, boxes.score)[tubelet] / np.bincount(tubelet)[tubelet]
    return replace(boxes, score=(boxes.score + mean) / 2)


def byte_tracks(boxes: Detections, fps: float, high: float) -> Detections:
    """The boxes with ByteTrack's ids, and −1 where it gives none."""
    import supervision
    from trackers import ByteTrackTracker

    boxes = _believed(boxes)
    tracker = ByteTrackTracker(frame_rate=fps, track_activation_threshold=high, high_conf_det_threshold=high)
    ids = np.full(len(boxes), -1)
    for frame in range(boxes.frame.max() + 1):
        rows = np.flatnonzero((boxes.frame == frame) & (boxes.score > 0.05))
        tracked = tracker.update(
            supervision.Detections(boxes.xyxy[rows], confidence=boxes.score[rows], data={"row": rows})
        )
        if len(tracked):
            ids[tracked.data["row"]] = tracked.tracker_id
    return replace(boxes, track_id=ids)


def smoothed(tracked: Detections, sigma: float) -> Detections:
    """Interpolate each track's gaps, smooth its boxes and scores, and keep untracked boxes at the bottom."""
    loose = tracked[tracked.track_id < 0]
    parts = [replace(loose, score=loose.score / 10)]
    for track, rows in group_rows(tracked.track_id):
        if track >= 0:
            rows = rows[np.argsort(tracked.frame[rows])]
            seen = tracked.frame[rows]
            frames = np.arange(seen.min(), seen.max() + 1)
            xyxy = np.stack([np.interp(frames, seen, side) for side in tracked.xyxy[rows].T], 1)
            score = np.interp(frames, seen, tracked.score[rows]) * np.where(np.isin(frames, seen), 1, 0.5)
            xyxy, score = (gaussian_filter1d(values, sigma, axis=0, mode="nearest") for values in (xyxy, score))
            parts.append(Detections.from_arrays(frames, xyxy, score))
    return Detections.concatenate(parts)

"""Seeded synthetic boxes, and helpers to save and compare them."""

from dataclasses import replace

import numpy as np

from jaxdet import Detections, write_boxes

SIZE = (640, 480)
SUFFIXES = {
    "mot": ".txt",
    "csv": ".csv",
    "coco": ".json",
    "coco-results": ".json",
    "supervision-json": ".json",
    "ultralytics": "",
    "voc": "",
    "cvat": ".xml",
}


def scene(seed, frames=12, objects=4, classes=0):
    """Noisy detections with duplicates and false alarms, and their truth with ids and objects to ignore."""
    rng, count = np.random.default_rng(seed), frames * objects
    corner = rng.uniform(0, 380, (count, 2)).round(1)
    names = dict(enumerate(["person", "car", "bicycle"][:classes]))
    track_id = np.tile(np.arange(objects), frames)
    truth = Detections.from_arrays(
        np.arange(frames).repeat(objects),
        np.hstack([corner, corner + rng.uniform(30, 100, (count, 2)).round(1)]),
        class_id=track_id % classes if classes else -1,
        track_id=track_id,
        class_names=names,
    )
    found = truth[np.sort(rng.integers(count, size=2 * count))]
    noise = rng.normal(size=(len(found), 4)).clip(-2, 2) * rng.choice([1, 7], (len(found), 1))
    stray = rng.uniform(0, 40, (len(found), 1)) * (rng.random((len(found), 1)) < 0.3)
    xyxy, score = (found.xyxy + noise + stray).round(2), rng.random(len(found)).round(5)
    found = Detections.from_arrays(found.frame, xyxy, score, found.class_id, class_names=names)
    return found, replace(truth, extra={"ignore": rng.random(count) < 0.15})


def saved(folder, boxes, format, stem="boxes"):
    write_boxes(path := folder / f"{stem}-{format}{SUFFIXES[format]}", boxes, format=format, size=SIZE)
    return path


def write_files(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())
    return folder


def labels(boxes):
    return [boxes.class_names.get(key, key) for key in boxes.class_id.tolist()]


def assert_same_boxes(actual, expected, classes=True):
    """Whatever their order."""
    actual, expected = (boxes[np.lexsort((*boxes.xyxy.round(2).T, boxes.frame))] for boxes in (actual, expected))
    np.testing.assert_array_equal(actual.frame, expected.frame)
    np.testing.assert_allclose(actual.xyxy, expected.xyxy, atol=1e-3)
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-6)
    np.testing.assert_array_equal(actual.track_id, expected.track_id)
    assert not classes or labels(actual) == labels(expected)

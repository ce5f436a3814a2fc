"""Synthetic input for timing whole commands: footage, files of boxes, and indexes."""

import shutil
from collections.abc import Iterator
from itertools import count, cycle, islice
from pathlib import Path

import imageio.v3 as iio
import numpy as np

from jaxdet import Detections, write_boxes
from jaxdet.formats.options import Format
from jaxdet.formats.spreadsheet import write_csv
from jaxdet.index import features
from jaxdet.index.queries import Vocabulary
from jaxdet.jobs.index_models import choose_settings, load_embedder
from jaxdet.media.encoding import write_video
from jaxdet.store.lessons import write_vocabulary
from jaxdet.store.writer import writing
from jaxdet.synthetic import street, weak_detections

FPS = 25
OBJECTS, BOXES_AN_OBJECT = 15, 3
SHOTS_A_VIDEO, CLASSES, POSITIVES = 50, 80, 1750
WIDTHS = {features.IMAGE: 768, features.REGIONS: 4 * 768, features.BOXES: 2048, features.CLASSES: CLASSES}
SUFFIXES = {"mot": ".txt", "csv": ".csv", "cvat": ".xml", "voc": "", "ultralytics": ""}


def write_footage(folder: Path, frames: int, size: tuple[int, int], walkers: int = 6, files: int = 1) -> None:
    """`footage/0.mp4` and so on, with `boxes.txt`: a scene of at most 100 frames, played to and fro."""
    scene = street(min(frames, 100), size, walkers)
    order = list(islice(cycle([*range(len(scene.frames)), *reversed(range(len(scene.frames)))]), frames))
    write_video(folder / "footage" / "0.mp4", zip(count(0, 1 / FPS), (scene.frames[at] for at in order)), FPS)
    for copy in range(1, files):
        shutil.copy(folder / "footage" / "0.mp4", folder / "footage" / f"{copy}.mp4")
    xyxy = scene.truth.xyxy.reshape(-1, walkers, 4)[order]
    frame, walker = np.indices(xyxy.shape[:2]).reshape(2, -1)
    truth = Detections.from_arrays(frame, xyxy, track_id=walker + 1)
    write_boxes(folder / "boxes.txt", weak_detections(scene._replace(truth=truth)))


def noisy_boxes(frames: int) -> tuple[Detections, Detections]:
    """Detections, and their truth."""
    rng = np.random.default_rng(0)
    corner = rng.uniform(0, 900, (frames * OBJECTS, 2))
    xyxy = np.hstack([corner, corner + rng.uniform(40, 120, corner.shape)]).round(1)
    truth = Detections.from_arrays(np.arange(frames).repeat(OBJECTS), xyxy)
    copies = truth[np.arange(len(truth)).repeat(BOXES_AN_OBJECT)]
    noisy = (copies.xyxy + rng.uniform(-12, 12, copies.xyxy.shape)).round(2)
    return Detections.from_arrays(copies.frame, noisy, rng.random(len(copies))), truth


def file_name(stem: str, format: Format) -> str:
    return stem + SUFFIXES.get(format, ".json")


def write_box_files(folder: Path, boxes: int, format: Format) -> None:
    """`boxes` and `truth`, which has a third as many."""
    for stem, record in zip(("boxes", "truth"), noisy_boxes(boxes // (OBJECTS * BOXES_AN_OBJECT)), strict=True):
        write_boxes(folder / file_name(stem, format), record, format=format, size=(1100, 1100))


def _fill_index(index: Path, shots: int, concepts: int) -> Iterator[tuple]:
    """Noise, with a pattern added to each concept's shots. Yields their labels. The paper's columns are left out."""
    rng, settings = np.random.default_rng(0), choose_settings(None, None, None, None)
    patterns = {column: rng.integers(-8, 9, (concepts, width), np.int8) for column, width in WIDTHS.items()}
    noise = rng.integers(-60, 61, 2**22, np.int8)
    thumbnail = iio.imwrite("<bytes>", street(1, (384, 216)).frames[0], extension=".jpg")
    boxes = np.uint8([60, 60, 160, 200])
    fixed = {features.CLASS_BOXES: np.tile(boxes, CLASSES), features.REGION_BOXES: np.tile(boxes, 4)}
    fixed[features.COUNTS] = np.ones(CLASSES, np.uint8)
    with writing(index, index, settings) as writer:
        write_vocabulary(
            index, Vocabulary.of([f"thing {number}" for number in range(CLASSES)], load_embedder(settings))
        )
        for shot, concept in enumerate(rng.integers(max(shots // POSITIVES, 4 * concepts), size=shots)):
            file, start = f"video{shot // SHOTS_A_VIDEO}.mp4", 3.0 * (shot % SHOTS_A_VIDEO)
            row = {
                column: noise[at : at + width]
                for (column, width), at in zip(WIDTHS.items(), rng.integers(len(noise) - 4096, size=4), strict=True)
            }
            if concept < concepts:
                row = {column: values + patterns[column][concept] for column, values in row.items()}
                yield file, f"concept {concept}", "positive", start, start + 3
            place = {"file": file, "video": file, "start": start, "end": start + 3, "keyframe": start + 1}
            writer.add(place | {"thumbnail": thumbnail, "size": 0, "modified": 0}, row | fixed)
            if (shot + 1) % SHOTS_A_VIDEO == 0 or shot + 1 == shots:
                writer.keep()


def write_index(folder: Path, shots: int, concepts: int = 10) -> None:
    """`index` and `labels.csv`. It needs the text model."""
    labels = _fill_index(folder / "index", shots, concepts)
    write_csv(folder / "labels.csv", ("file", "concept", "label", "start", "end"), labels)

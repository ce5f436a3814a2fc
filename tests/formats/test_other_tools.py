"""What supervision and pycocotools write loads here, and ours loads there."""

import json
from dataclasses import replace

import numpy as np
import pytest
from box_samples import SIZE, assert_same_boxes, labels, saved, scene
from PIL import Image
from pycocotools.coco import COCO

from jaxdet import Detections, convert, open_video, read_boxes

supervision = pytest.importorskip("supervision")
FRAMES = 4


@pytest.fixture
def boxes():
    truth = scene(0, FRAMES, classes=2)[1]
    return replace(truth, xyxy=truth.xyxy.round(), score=np.linspace(0.1, 0.9, len(truth)), extra={})[truth.frame != 2]


@pytest.fixture
def images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for frame in range(FRAMES):
        Image.new("RGB", SIZE).save(folder / f"frame_{frame:06}.jpg")
    return folder


def untracked(boxes):
    return Detections.from_arrays(boxes.frame, boxes.xyxy, 1, boxes.class_id, class_names=boxes.class_names)


def test_records_go_in_and_out_in_one_line(boxes):
    frames = [replace(boxes, extra={"zone": boxes.frame * 2}).to_supervision(frame) for frame in range(FRAMES)]
    assert len(frames[2]) == 0 and frames[0]["class_name"][1] == "car"
    assert_same_boxes(again := Detections.from_supervision(frames), boxes)
    assert again.extra["zone"].tolist() == (boxes.frame * 2).tolist()
    bare = Detections.from_supervision({7: supervision.Detections(np.array([[1.0, 2, 3, 4]]))})
    assert_same_boxes(bare, Detections.from_arrays(7, [1, 2, 3, 4]))


@pytest.mark.parametrize(("sink", "name"), [("CSVSink", "a.csv"), ("JSONSink", "a.json")])
def test_supervisions_sinks_load_here(tmp_path, boxes, sink, name):
    for expected in (boxes, Detections.from_arrays(boxes.frame, boxes.xyxy)):
        with getattr(supervision, sink)(str(tmp_path / name)) as file:
            for frame in range(FRAMES):
                file.append(expected.to_supervision(frame), {"frame_index": frame})
        assert_same_boxes(read_boxes(tmp_path / name).detections, expected)


def test_supervisions_data_sets_load_here(tmp_path, boxes, images):
    paths = sorted(map(str, images.iterdir()))
    frames = {path: boxes.to_supervision(frame) for frame, path in enumerate(paths)}
    data = supervision.DetectionDataset(["person", "car"], paths, frames)
    data.as_coco(annotations_path=str(tmp_path / "coco.json"))
    data.as_yolo(annotations_directory_path=str(tmp_path / "yolo"))
    data.as_pascal_voc(annotations_directory_path=str(tmp_path / "voc"))
    assert_same_boxes(read_boxes(tmp_path / "coco.json").detections, untracked(boxes))
    yolo, voc = (
        read_boxes(tmp_path / "yolo", video=open_video(images)).detections,
        read_boxes(tmp_path / "voc").detections,
    )
    np.testing.assert_allclose(yolo.xyxy, boxes.xyxy, atol=0.01)
    np.testing.assert_allclose(voc.xyxy, boxes.xyxy, atol=1)
    assert yolo.frame.tolist() == voc.frame.tolist() == boxes.frame.tolist() and labels(voc) == labels(boxes)


def test_our_data_sets_load_in_supervision(tmp_path, boxes, images):
    (source := tmp_path / "truth.csv").write_text(
        saved(tmp_path, untracked(boxes), "csv").read_text().replace("confidence", "x")
    )
    for name, format in (("coco.json", "coco"), ("yolo", "ultralytics"), ("voc", "voc")):
        convert(source, tmp_path / name, format, images)
    (tmp_path / "data.yaml").write_text("names: [person, car]\n")
    sets = supervision.DetectionDataset
    for data in (
        sets.from_coco(str(images), str(tmp_path / "coco.json")),
        sets.from_yolo(str(images), str(tmp_path / "yolo"), str(tmp_path / "data.yaml")),
        sets.from_pascal_voc(str(images), str(tmp_path / "voc")),
    ):
        loaded = Detections.from_supervision(data.annotations[path] for path in sorted(data.image_paths))
        np.testing.assert_allclose(loaded.xyxy, boxes.xyxy, atol=1.001)
        assert loaded.frame.tolist() == boxes.frame.tolist()
        assert [data.classes[key] for key in loaded.class_id] == labels(boxes)


def test_pycocotools_loads_ours_and_we_load_its_results(tmp_path):
    found, truth = scene(1, classes=2)
    results = COCO(saved(tmp_path, truth, "coco")).loadRes(str(saved(tmp_path, found, "coco-results")))
    (tmp_path / "theirs.json").write_text(json.dumps(results.dataset))
    assert_same_boxes(read_boxes(tmp_path / "theirs.json").detections, found)

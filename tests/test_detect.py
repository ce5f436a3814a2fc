import json
import os
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pytest
from clips import FRAMES, HEIGHT, WIDTH, number_of, write_clip
from scipy import ndimage
from tiny_models import pictures, write_detr

import jaxdet
from jaxdet.boxes import iou
from jaxdet.cli import main
from jaxdet.cli.environment import prepare_environment
from jaxdet.jobs.detect import detect_video
from jaxdet.metrics.detection import ap50
from jaxdet.models import tiling
from jaxdet.models.batching import Batched
from jaxdet.models.detector import Candidates, Detector, detr_candidates, detr_input_size
from jaxdet.models.detr import load_detr
from jaxdet.models.hub import WeightsUnavailable

NAMES = {0: "person", 1: "car", 2: "traffic light"}


def detector_of(look, size=(48, 72)):
    return Detector(lambda pictures: (Candidates(*map(np.array, look(p))) for p in pictures), lambda *_: size, NAMES)


NUMBER_READER = detector_of(lambda picture: ([[0.25, 0.5, 0.75, 1.5]], [[0.6 + number_of(picture) / 1000, 0, 0]]))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_detr(tmp_path_factory.mktemp("detr"))


@pytest.mark.parametrize("stride", [1, 7, 1000])
def test_boxes_carry_their_own_frame_and_are_in_its_pixels(clip, stride):
    found = detect_video(jaxdet.open_video(clip), NUMBER_READER, stride=stride)
    assert found.frame.tolist() == list(range(0, FRAMES, stride))
    np.testing.assert_allclose((found.score - 0.6) * 1000, found.frame, atol=1e-6)
    assert (found.xyxy == [WIDTH / 4, HEIGHT / 2, WIDTH * 3 / 4, HEIGHT]).all()


def test_one_box_an_object_with_its_likeliest_wanted_class():
    xyxy = np.array([[0, 0, 0.5, 0.5], [0, 0, 0.5, 0.52], [0, 0, 0.5, 0.5], [0.6, 0.6, 0.9, 0.9], [1.1, 0, 1.2, 1]])
    scores = np.array([[0.6, 0.3, 0], [0.7, 0, 0], [0, 0, 0.9], [0.1, 0.1, 0], [0.9, 0, 0]])
    found, whole = [Candidates(xyxy, scores)], tiling.views(100, 100, 1)
    every, cars = tiling.merge(3, found, whole, [0, 1, 2], 0.2), tiling.merge(3, found, whole, [1], 0.2)
    assert (every.class_id.tolist(), every.score.tolist()) == ([2, 0], [0.9, 0.7])
    assert (cars.class_id.tolist(), cars.score.tolist()) == ([1], [0.3])
    assert not len(tiling.merge(3, found, whole, [0], 1.0))


def test_tiles_find_small_objects_once_and_do_not_split_large_ones(tmp_path):
    objects = np.array([[150, 100, 450, 300], [0, 0, 20, 20], [200, 30, 220, 50], [560, 360, 580, 380]])
    frame = np.zeros((400, 600, 3), np.uint8)
    for left, top, right, bottom in objects:
        frame[top:bottom, left:right] = 255
    iio.imwrite(tmp_path / "1.png", frame)

    def blobs_of_eight_pixels(picture):
        spans = ndimage.find_objects(ndimage.label(picture[..., 0] > 127)[0])
        boxes = np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in spans], (-1, 4))
        boxes = boxes[(boxes[:, 2:] - boxes[:, :2]).max(1) >= 8]
        return boxes / [150, 100, 150, 100], np.tile([0.9, 0, 0], (len(boxes), 1))

    video, detector = jaxdet.open_video(tmp_path), detector_of(blobs_of_eight_pixels, (100, 150))
    assert len(detect_video(video, detector)) == 1
    found = detect_video(video, detector, tiles=3)
    assert len(found) == len(objects)
    assert (iou(objects, found.xyxy).max(1) > 0.8).all()


def test_class_names_as_people_type_them():
    assert NUMBER_READER.class_ids(["Traffic_Light", "PERSON"]) == [0, 2]
    assert NUMBER_READER.class_ids(["car,person"]) == [0, 1]
    for typed, hint in (("persn", "mean 'person'"), ("traffic", "mean 'traffic light'"), ("fish", "has person, car")):
        with pytest.raises(jaxdet.JaxdetError, match=hint):
            NUMBER_READER.class_ids([typed])


@pytest.mark.parametrize("size", [(576, 768), (2160, 3840), (3840, 2160), (64, 96), (1, 1), (2, 30000)])
def test_the_input_size_is_bounded_and_keeps_the_shape(size):
    height, width = detr_input_size(*size)
    assert 250_000 < height * width < 850_000
    assert width / height == pytest.approx(min(size[1] / size[0], width / 32), rel=0.06)


def test_scores_undo_the_light_weight_of_no_object(model):
    def both(detr, images):
        return detr(images).scores, detr_candidates(detr, images)[1]

    raw, scores = next(Batched(both, load_detr(model, dtype="float32"))(pictures(1, 64, 64)))
    np.testing.assert_allclose(scores / (1 - scores.sum(1))[:, None], 0.1 * raw / (1 - raw.sum(1))[:, None], rtol=1e-3)


def test_each_format_holds_what_the_function_returns(clip, model, tmp_path, capsys):
    expected = jaxdet.detect(clip, model=model, classes=["car"], threshold=0, stride=20)
    assert set(expected.frame) == {0, 20}
    for name in ("boxes.txt", "boxes.json", "boxes.csv"):
        out = tmp_path / "new" / name
        options = ["--model", str(model), "--classes", "car", "--threshold", "0", "--stride", "20"]
        assert main(["detect", str(clip), "--out", str(out), *options]) == 0
        assert f"car {len(expected)}" in capsys.readouterr().out
        written = jaxdet.read_boxes(out).detections
        assert written.frame.tolist() == expected.frame.tolist()
        np.testing.assert_allclose(written.xyxy, expected.xyxy, atol=0.01)
    assert written.class_names == {2: "car"}
    assert json.loads(out.with_suffix(".json").read_text())["images"]


def test_finding_nothing_writes_an_empty_file(clip, model, tmp_path):
    assert not len(jaxdet.detect(clip, tmp_path / "none.csv", model=model, threshold=1, stride=100))
    assert not len(jaxdet.read_boxes(tmp_path / "none.csv").detections)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "50"], "from 0 to 1"),
        (["--threshold", "nan"], "from 0 to 1"),
        (["--stride", "0"], "--stride"),
        (["--tiles", "640"], "--tiles"),
        (["--classes", "cars"], "did you mean 'car'?"),
        (["--out", "boxes.xlsx"], "end the name in"),
    ],
)
def test_bad_options_get_one_line(options, message, clip, model, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["detect", str(clip), "--model", str(model), "--out", "boxes.csv", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("stride", [1, 5])
def test_a_truncated_video_is_an_error_that_keeps_the_earlier_boxes(stride, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxdet.jobs.detect.load_detector", lambda *_: NUMBER_READER)
    path = write_clip(tmp_path / "cut.mp4", options={"bf": "0"}, container_options={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(jaxdet.JaxdetError, match="cut.mp4.*boxes before that"):
        jaxdet.detect(path, tmp_path / "boxes.csv", stride=stride)
    kept = jaxdet.read_boxes(tmp_path / "boxes.csv").detections
    assert 0 < len(kept) < FRAMES // stride
    np.testing.assert_allclose((kept.score - 0.6) * 1000, kept.frame, atol=0.01)
    with pytest.raises(jaxdet.JaxdetError, match="cut.mp4"):
        detect_video(jaxdet.open_video(path), NUMBER_READER, stride=stride)


def test_a_second_run_compiles_nothing(clip, model, tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JAX_COMPILATION")}
    command = [sys.executable, "-m", "jaxdet", "detect", clip, "--model", model, "--stride", "100", "--out", "b.csv"]
    stored = []
    for _ in range(2):
        subprocess.run(command, env=environment | {"XDG_CACHE_HOME": str(tmp_path)}, cwd=tmp_path, check=True)
        stored.append({path: path.stat().st_mtime_ns for path in tmp_path.glob("jaxdet/compiled/*-cache")})
    assert stored[0]
    assert stored[0] == stored[1]


@pytest.mark.skipif(os.name == "nt", reason="needs Unix permissions")
def test_the_cache_is_private_and_yields_to_the_user(tmp_path, monkeypatch):
    def prepared(**given):
        monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": str(tmp_path), **given})
        prepare_environment()
        return os.environ.get("JAX_COMPILATION_CACHE_DIR"), os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"]

    folder = tmp_path / "jaxdet" / "compiled"
    assert prepared() == (str(folder), "false")
    assert folder.stat().st_mode & 0o777 == 0o700
    assert prepared(JAX_COMPILATION_CACHE_DIR="mine", XLA_PYTHON_CLIENT_PREALLOCATE="true") == ("mine", "true")
    folder.chmod(0o777)
    assert prepared()[0] is None


def test_the_defaults_find_real_people(shared_data):
    folder = shared_data / "videos" / "TUD-Stadtmitte"
    try:
        found = jaxdet.detect(folder / "video.mp4", classes=["person"], stride=25)
    except WeightsUnavailable as error:
        pytest.skip(str(error))
    truth = jaxdet.read_boxes(folder / "gt.txt", truth=True).detections
    truth = truth[truth.frame % 25 == 0]
    assert ap50(found, truth) > 80
    assert len(found) < 1.4 * len(truth)

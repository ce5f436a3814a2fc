import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxdet
from jaxdet import Detections
from jaxdet.adapt.confidence import best_overlap
from jaxdet.adapt.crops import Footage
from jaxdet.adapt.pipeline import adapt
from jaxdet.adapt.settings import AdaptSettings
from jaxdet.adapt.student.detector import _BestCells
from jaxdet.adapt.student.network import Network
from jaxdet.adapt.student.training import Windows, init_student, student_step
from jaxdet.cli import main
from jaxdet.formats.student import read_student, write_student
from jaxdet.media.encoding import write_video
from jaxdet.metrics.detection import ap50
from jaxdet.synthetic import Scene, street, weak_detections

BRIEF = AdaptSettings(student_steps=250)
STORED = Path(__file__).parents[1] / "fixtures" / "student-v1"
STANDING, LOST = 1, 3
FIXTURE = np.array([[150, 10, 170, 60.0]])


def clip_file(folder, frames):
    write_video(folder / "clip.mp4", ((index / 25, rgb) for index, rgb in enumerate(frames)), 25)
    return folder / "clip.mp4"


@pytest.fixture(scope="module")
def scene():
    return street(160, (320, 180), walkers=5, standing=1)


@pytest.fixture(scope="module")
def run(scene):
    """The first 100 frames. One figure stands, one is lost from frame 60, and a window is detected for ever."""
    truth = scene.truth[scene.truth.frame < 100]
    walking = truth[(truth.track_id != STANDING) & ((truth.track_id != LOST) | (truth.frame < 60))]
    jitter = np.random.default_rng(0).normal(0, 0.02, (2, 100))
    boxes = Detections.concatenate(
        [
            weak_detections(Scene(scene.frames, walking)),
            replace(truth[truth.track_id == STANDING], score=0.8 + jitter[0], track_id=np.full(100, -1)),
            Detections.from_arrays(np.arange(100), FIXTURE.repeat(100, 0), 0.6 + jitter[1]),
        ]
    )
    boxes = replace(boxes, class_id=np.full(len(boxes), 4), class_names={4: "walker"})
    return boxes, truth, adapt(Footage.from_array(scene.frames[:100]), boxes, BRIEF)


def test_the_student_finds_what_the_detector_lost(run):
    boxes, truth, (after, stages, *_) = run
    lost = truth[(truth.track_id == LOST) & (truth.frame > 82)]
    assert (best_overlap(lost, after[after.extra["origin"] == "found"]) > 0.5).mean() > 0.7
    assert stages[1].kept and ap50(after, truth) > ap50(boxes, truth) + 25


def test_a_fixed_false_alarm_sinks_and_a_figure_that_stands_stays(run):
    boxes, truth, (after, *_) = run
    window = after[np.abs(after.xyxy - FIXTURE).max(1) < 3]
    standing = after[best_overlap(after, truth[truth.track_id == STANDING]) > 0.8]
    assert len(window) == 100 and window.score.max() < min(0.6, np.median(standing.score))
    assert len(set(standing.frame[standing.score > 0.5])) == 100


def test_the_saved_model_detects_in_new_footage(run, scene, tmp_path):
    write_student(tmp_path / "run" / "model", run[2].student)
    video, out = clip_file(tmp_path, scene.frames[100:]), tmp_path / "new.csv"
    assert main(["detect", str(video), "--model", str(tmp_path / "run"), "--out", str(out)]) == 0
    found, later = jaxdet.read_boxes(out).detections, scene.truth[scene.truth.frame >= 100]
    assert found.class_names == {4: "walker"} and set(found.class_id) == {4}
    assert ap50(found, replace(later, frame=later.frame - 100)) > 65
    assert not (np.abs(found.xyxy - FIXTURE).max(1) < 6).any()


def test_a_student_that_disagrees_is_left_out(run, scene):
    footage, boxes = Footage.from_array(scene.frames[:100]), run[0]
    untaught, without = (
        adapt(footage, boxes, s) for s in (AdaptSettings(student_steps=1), AdaptSettings(student=False))
    )
    assert not untaught.stages[1].kept and untaught.student is None
    assert (untaught.detections.score == without.detections.score).all()


def test_two_classes_adapt_together_on_a_short_clip():
    scene = street(36, (320, 180), walkers=3)
    upside_down = replace(scene.truth, xyxy=[0, 360, 0, 360] + scene.truth.xyxy[:, [0, 3, 2, 1]] * [1, -1, 1, -1])
    frames = np.concatenate([scene.frames, scene.frames[:, ::-1]], axis=1)

    def of_class(boxes, class_id):
        return replace(boxes, class_id=np.full(len(boxes), class_id), class_names={2: "up", 9: "down"})

    sides = {2: scene.truth, 9: upside_down}
    boxes = Detections.concatenate(
        [of_class(weak_detections(Scene(frames, side), seed=key), key) for key, side in sides.items()]
    )
    after, stages, *_ = adapt(Footage.from_array(frames), boxes, BRIEF)
    assert [stage.name for stage in stages if stage.kept][1:3] == ["student for up", "student for down"]
    for key, truth in sides.items():
        assert ap50(after[after.class_id == key], truth) > ap50(boxes[boxes.class_id == key], truth) + 10


def test_a_stored_model_of_version_1_still_detects(tmp_path):
    scene = street(8, (160, 96), walkers=3)
    found = jaxdet.detect(clip_file(tmp_path, scene.frames), model=STORED, threshold=0.1)
    assert found.class_names == {4: "walker"} and ap50(found, scene.truth) > 80


@pytest.mark.parametrize(
    ("change", "message"), [({"version": 2}, "jaxdet-student version 2"), ({"width": 32}, "not a whole model")]
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, change, message):
    model = Path(shutil.copytree(STORED, tmp_path / "model"))
    (model / "model.json").write_text(json.dumps(json.loads((model / "model.json").read_text()) | change))
    with pytest.raises(jaxdet.JaxdetError, match=message):
        jaxdet.detect(clip_file(tmp_path, street(2, (160, 96)).frames), model=model)


def test_the_student_in_bytes_agrees_with_floats():
    student = read_student(STORED)
    frames = street(2, (160, 96), walkers=3).frames
    run = jax.jit(lambda stand_ins: student.network.apply({"params": student.params}, frames, frames[::-1], stand_ins))
    for exact, rounded in zip(run(None), run(student.network.in_bytes(student.params)), strict=True):
        assert 0 < np.linalg.norm(rounded - exact) < 0.03 * np.linalg.norm(exact)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_the_student_lowers_for_accelerators(platform, as_if_on_a_gpu):
    network, key, pixels = Network(2, 8, (1,)), jax.random.key(0), np.zeros((2, 32, 32, 3), np.uint8)
    state = jax.eval_shape(partial(init_student, network), key)
    batch = Windows(pixels, pixels, np.zeros((2, 3, 4), "f"), np.full((2, 3), -1, np.int32), np.zeros((2, 3), bool))
    export = partial(jax.export.export, platforms=[platform])
    training = export(jax.jit(lambda state: student_step(state, batch, key, network, 10)[0].params))(state)
    detecting = export(jax.jit(_BestCells(network, 2)))((state.params, None), pixels[None])
    assert all("stablehlo.convolution" in exported.mlir_module() for exported in (training, detecting))

"""The default method without its student, which is quick enough to try on many kinds of footage."""

from dataclasses import replace

import numpy as np
import pytest

from jaxdet import Detections, open_video, read_boxes
from jaxdet.adapt.camera import survey
from jaxdet.adapt.crops import Footage
from jaxdet.adapt.pipeline import adapt
from jaxdet.adapt.settings import AdaptSettings
from jaxdet.jobs.footage import footage_of
from jaxdet.metrics.detection import ap50, evaluate_detections
from jaxdet.synthetic import Scene, street, weak_detections

NO_STUDENT = AdaptSettings(student=False)


@pytest.fixture(scope="module")
def scene():
    return street(80, (320, 180), walkers=4)


def adapted(frames, boxes, fps=25.0):
    return adapt(Footage.from_array(frames, fps), boxes, NO_STUDENT)


def test_gaps_are_filled_boxes_are_steadied_and_half_is_a_good_threshold(scene):
    boxes = weak_detections(scene)
    after = adapted(scene.frames, boxes).detections
    old, new = evaluate_detections(boxes, scene.truth), evaluate_detections(after, scene.truth)
    assert new.ap50 > old.ap50 + 15 and new.coco_ap > old.coco_ap + 20 and new.f1_at_half > old.best_f1
    assert (after.score >= 0).all() and (after.score <= 1).all() and (after.track_id > 0).all()
    assert {"kept", "moved", "filled"} == set(after.extra["origin"])


def test_origins_and_source_rows_tell_the_truth(scene):
    boxes = weak_detections(scene)
    boxes = replace(boxes, source_row=np.arange(len(boxes)))
    after = adapted(scene.frames, boxes).detections
    kept, old = after[after.extra["origin"] == "kept"], after[after.source_row >= 0]
    assert (kept.xyxy == boxes.xyxy[kept.source_row]).all() and (old.frame == boxes.frame[old.source_row]).all()
    assert ((after.source_row < 0) == (after.extra["origin"] == "filled")).all()
    assert len(set(old.source_row)) == len(old)


def test_the_scale_of_the_scores_does_not_matter(scene):
    boxes = weak_detections(scene)
    plain, scaled = (adapted(scene.frames, replace(boxes, score=s)) for s in (boxes.score, 50 * np.log(boxes.score)))
    np.testing.assert_allclose(plain.detections.score, scaled.detections.score)


def test_a_shaking_camera_is_followed(scene):
    shake = np.random.default_rng(0).integers(0, 24, (len(scene.frames), 2))
    frames = np.stack([frame[y : y + 156, x : x + 296] for frame, (x, y) in zip(scene.frames, shake, strict=True)])
    camera = survey(Footage.from_array(frames), np.arange(len(frames)))
    assert np.abs(np.diff(camera.offset + shake, axis=0)).mean() < 0.5 and camera.shot[-1] == 0
    truth = replace(scene.truth, xyxy=scene.truth.xyxy - np.tile(shake, 2)[scene.truth.frame])
    boxes = weak_detections(Scene(frames, truth))
    assert ap50(adapted(frames, boxes).detections, truth) > ap50(boxes, truth) + 12


@pytest.mark.parametrize("seed", [0, 1], ids=["same view", "another view"])
def test_no_track_crosses_a_cut(scene, seed):
    other = street(80, (320, 180), walkers=4, seed=seed)
    frames = np.concatenate([scene.frames[:25], other.frames[55:]])
    later = other.truth[other.truth.frame >= 55]
    truth = Detections.concatenate([scene.truth[scene.truth.frame < 25], replace(later, frame=later.frame - 30)])
    after = adapted(frames, weak_detections(Scene(frames, truth))).detections
    assert not set(after.track_id[after.frame < 25]) & set(after.track_id[after.frame >= 25])
    assert np.bincount(after.track_id).max() == 25


def test_linking_switches_off_for_shuffled_frames(scene):
    order = np.random.default_rng(0).permutation(len(scene.frames))
    truth = replace(scene.truth, frame=np.argsort(order)[scene.truth.frame])
    boxes = weak_detections(Scene(scene.frames, truth))
    after, stages, *_ = adapted(scene.frames[order], boxes)
    assert not stages[0].kept and set(after.extra["origin"]) == {"kept"}
    assert ap50(after, truth) == pytest.approx(ap50(boxes, truth))


def test_frames_that_a_stride_skipped_get_no_boxes(scene):
    boxes, truth = weak_detections(scene), scene.truth[scene.truth.frame % 3 == 1]
    boxes = boxes[boxes.frame % 3 == 1]
    after = adapted(scene.frames, boxes).detections
    assert (after.frame % 3 == 1).all() and ap50(after, truth) > ap50(boxes, truth) + 10


def test_classes_and_given_ids_are_kept(scene):
    seen = scene.truth[(scene.truth.frame < 30) | (scene.truth.frame > 36)]
    score = np.random.default_rng(0).random(len(seen))
    boxes = replace(seen, score=score, class_id=seen.track_id % 2 + 5, class_names={5: "fish", 6: "forklift"})
    after = adapted(scene.frames, boxes).detections
    assert after.class_names == boxes.class_names and set(after.track_id) == {1, 2, 3, 4}
    assert (after.class_id == after.track_id % 2 + 5).all() and (after.frame == 33).sum() == 4


def test_small_objects_beside_one_large_are_believed(scene):
    small = replace(scene.truth, score=np.random.default_rng(0).uniform(0.5, 0.8, len(scene.truth)))
    large = Detections.from_arrays(np.arange(80), np.arange(80)[:, None] * [2, 0, 2, 0] + [0, 0, 150, 45], 0.99)
    after = adapted(scene.frames, Detections.concatenate([small, large])).detections
    assert (after.score > 0.5).sum() > 0.8 * (len(small) + len(large))


def test_riders_are_believed_and_a_class_of_strays_is_not(scene):
    rng, count = np.random.default_rng(0), len(scene.truth)
    horses = replace(scene.truth, score=rng.uniform(0.98, 1, count), class_id=np.full(count, 1))
    riders = replace(horses, xyxy=horses.xyxy + [1, 1, -1, -15], score=rng.uniform(0.9, 0.95, count))
    repeats = replace(horses, xyxy=horses.xyxy + [0, 0, -4, -20], score=rng.uniform(0.2, 0.4, count))
    strays = Detections.from_arrays(np.arange(80), [[5, 5, 15, 15]] * 80, rng.uniform(0.02, 0.1, 80), class_id=3)
    boxes = Detections.concatenate([horses, replace(riders, class_id=np.full(count, 2)), repeats, strays])
    after = adapted(scene.frames, boxes).detections
    assert np.median(after.score[after.class_id == 2]) > 0.7 and after.score[after.class_id == 3].max() < 0.3


@pytest.mark.parametrize(("video", "detector", "gain"), [("PETS09-S2L1", "frcnn", 15), ("KITTI-17", "acf", 9)])
def test_real_video_gains_when_its_rate_is_unknown(shared_data, video, detector, gain):
    folder = shared_data / "videos" / video
    boxes = read_boxes(folder / f"det-{detector}.txt").detections
    truth = read_boxes(folder / "gt.txt", truth=True).detections
    after = adapt(footage_of(open_video(folder / "video.mp4", fps=25)), boxes, NO_STUDENT).detections
    assert ap50(after, truth) > ap50(boxes, truth) + gain

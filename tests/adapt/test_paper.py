import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jaxdet import Detections, open_video, read_boxes
from jaxdet.adapt.crops import Footage, cut_crops
from jaxdet.adapt.paper import adapt_by_paper, on_scale_of
from jaxdet.adapt.settings import HierarchySettings, LevelSettings, PaperSettings
from jaxdet.jobs.footage import footage_of
from jaxdet.metrics.detection import ap50
from jaxdet.synthetic import street, weak_detections

HIERARCHY = HierarchySettings(LevelSettings(filters=32, learning_rate=0.05), steps=(60, 20, 20), training_crops=64)
SMALL = PaperSettings(crop_shape=(64, 32), most_examples=240, hierarchy=HIERARCHY)
HOG = replace(SMALL, features="hog")


@pytest.fixture(scope="module")
def clip():
    scene = street(40, (320, 180), walkers=4)
    return Footage.from_array(scene.frames), weak_detections(scene, false_alarms=1.0), scene.truth


@pytest.mark.parametrize(
    "change", [{}, {"features": "generative"}, {"features": "hog"}, {"scoring": "levels"}], ids=str
)
def test_it_raises_ap_and_changes_nothing_but_scores(clip, change):
    footage, boxes, truth = clip
    after = adapt_by_paper(footage, boxes, replace(SMALL, **change)).detections
    assert ap50(after, truth) > ap50(boxes, truth) + 1
    assert (after.xyxy == boxes.xyxy).all() and (after.frame == boxes.frame).all()
    np.testing.assert_allclose(np.sort(after.score), np.sort(boxes.score))


def test_a_seed_fixes_the_result_and_every_level_and_round_is_logged(clip):
    log = []
    first = adapt_by_paper(*clip[:2], SMALL, seed=1, log=log.append).detections.score
    assert (adapt_by_paper(*clip[:2], SMALL, seed=1).detections.score == first).all()
    rounds = [row for row in log if "promoted" in row]
    assert len(rounds) > 1 and rounds[-1]["promoted"] == 0
    assert [row["level"] for row in log if "loss" in row] == [1, 2, 3] * len(rounds)


@pytest.mark.parametrize("rescale", [lambda s: 300 * s + 100, np.log])
def test_the_scale_of_the_scores_does_not_matter(clip, rescale):
    footage, boxes, _ = clip
    plain = adapt_by_paper(footage, boxes, HOG).detections.score
    scaled = adapt_by_paper(footage, replace(boxes, score=rescale(boxes.score)), HOG).detections.score
    np.testing.assert_allclose(scaled, rescale(plain))


def test_a_class_with_too_few_boxes_comes_back_with_the_reason(clip):
    footage, boxes, _ = clip
    rare = np.arange(len(boxes)) < 5
    named = replace(boxes, class_id=np.where(rare, 7, 3), class_names={3: "walker", 7: "bird"})
    after, (walkers, birds), *_ = adapt_by_paper(footage, named, HOG)
    assert walkers.kept and not birds.kept and "bird" in birds.name and "too few confident" in birds.reason
    assert (after.score[rare] == boxes.score[rare]).all() and (after.score[~rare] != boxes.score[~rare]).any()


def test_constant_scores_and_no_boxes_come_back(clip):
    footage, boxes, _ = clip
    constant = adapt_by_paper(footage, replace(boxes, score=np.ones(len(boxes))))
    assert (constant.detections.score == 1).all() and "same score" in constant.stages[0].reason
    assert not len(adapt_by_paper(footage, Detections.from_arrays([], [])).detections)


def test_tied_scores_do_not_hide_the_new_order():
    dealt = on_scale_of(np.array([0, 0, 0, 1, 1, 1.0]), np.array([5, 1, 2, 6, 3, 4.0]))
    assert np.argsort(dealt).tolist() == [1, 2, 4, 5, 0, 3] and len(set(dealt)) == 6


def test_crops_take_the_box_at_any_size():
    frame = np.zeros((400, 400, 3), np.uint8)
    frame[100:300, 200:400] = 255
    large, small, outside = cut_crops(
        frame, np.array([[200, 100, 400, 300], [196, 150, 204, 158], [500, 0, 520, 9.0]]), (8, 8), 0
    )
    assert large[1:-1, 1:-1].min() > 240 and small[:, :4].max() == 0 and small[:, 4:].min() == 255
    assert (outside == 128).all()


def test_the_example_loop_runs():
    example = runpy.run_path(Path(__file__).parents[2] / "experiments" / "self_training.py")
    before, after = example["main"](frames=24, crop=(64, 32), settings=HIERARCHY)
    assert after > before


def test_it_raises_ap_on_real_video(shared_data):
    folder = shared_data / "videos" / "TUD-Campus"
    boxes, truth = read_boxes(folder / "det-acf.txt").detections, read_boxes(folder / "gt.txt", truth=True).detections
    after = adapt_by_paper(footage_of(open_video(folder / "video.mp4")), boxes).detections
    assert ap50(after, truth) > ap50(boxes, truth) + 0.8

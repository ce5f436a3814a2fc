import json
import runpy
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from box_samples import saved, scene
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from jaxdet import Detections, JaxdetError, evaluate
from jaxdet.boxes import area, intersection
from jaxdet.cli import main
from jaxdet.metrics.detection import ap50, evaluate_detections, match_detections, precision_recall


def crowded(seed, **sizes):
    """Boxes snapped to a coarse grid, so that scores tie, overlaps tie, and some are exactly at a threshold."""
    found, truth = scene(seed, **sizes)

    def snap(xyxy):
        return (xyxy / [60, 60, 60, 60]).round() + [0, 0, 1, 1]

    found = replace(found, xyxy=snap(found.xyxy), score=found.score.round(1))
    return found[np.random.default_rng(seed).permutation(len(found))], replace(truth, xyxy=snap(truth.xyxy))


CASES = [scene(0), scene(1, classes=3), crowded(2, objects=20), crowded(3, objects=15, classes=2), scene(4, 2, 90)]


@pytest.mark.parametrize(("found", "truth"), CASES)
def test_coco_ap_equals_pycocotools(tmp_path, found, truth):
    reference = COCO(saved(tmp_path, truth, "coco"))
    oracle = COCOeval(reference, reference.loadRes(str(saved(tmp_path, found, "coco-results"))), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    scores = evaluate_detections(found, truth)
    assert (scores.coco_ap, scores.coco_ap50) == pytest.approx(100 * oracle.stats[:2], abs=1e-9)


def one_box_at_a_time(found, truth, voc):
    """Each protocol as its definition reads."""
    aps = []
    for key in np.unique(truth.class_id[~truth.extra["ignore"]]):
        taken, hits, ignored = set(), [], truth.extra["ignore"]
        for row in sorted(np.flatnonzero(found.class_id == key), key=lambda row: -found.score[row]):
            shared = intersection(found.xyxy[[row]], truth.xyxy)[0]
            overlaps = shared / (area(found.xyxy[row]) + area(truth.xyxy) - shared + (0 if voc else 1e-9))
            overlaps *= (truth.frame == found.frame[row]) & (truth.class_id == key)
            free = [not ignored[other] and other not in taken for other in range(len(truth))]
            best = int(np.argmax(overlaps if voc else overlaps * free))
            if free[best] and overlaps[best] > 0.5:
                taken.add(best)
                hits.append(1)
            elif not (ignored[best] and overlaps[best] > 0.5 if voc else (overlaps[ignored] > 0.5).any()):
                hits.append(0)
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        total = sum(precision[rank:].max() for rank in np.flatnonzero(hits))
        aps.append(100 * total / (~ignored & (truth.class_id == key)).sum())
    return np.mean(aps)


@pytest.mark.parametrize(("found", "truth"), CASES)
def test_ap50_and_voc_ap_equal_their_definitions(found, truth):
    scores = evaluate_detections(found, truth)
    assert scores.ap50 == ap50(found, truth) == pytest.approx(one_box_at_a_time(found, truth, voc=False))
    assert scores.voc_ap == pytest.approx(one_box_at_a_time(found, truth, voc=True))


def test_figures_on_a_case_worked_by_hand():
    truth = Detections.from_arrays([0, 1, 2, 3], [[0, 0, 10, 10]] * 4)
    found = Detections.from_arrays([1, 0, 0], [[0, 0, 10, 10]] * 3, [0.4, 0.9, 0.8])
    scores = evaluate_detections(found, truth)
    assert match_detections(found, truth).tolist() == [1, 1, 0]
    np.testing.assert_allclose(precision_recall(found, truth), [[1, 1 / 2, 2 / 3], [1 / 4, 1 / 4, 1 / 2]])
    assert (scores.ap50, scores.voc07_ap) == pytest.approx((100 * (1 + 2 / 3) / 4, 100 * (3 + 3 * 2 / 3) / 11))
    assert (scores.best_f1, scores.f1_at_half, scores.ceiling) == pytest.approx((400 / 7, 200 / 6, 50))
    assert evaluate_detections(found[:0], truth).ap50 == 0


def test_every_real_pair_equals_the_reference_scorer(shared_data):
    if not (scorer := shared_data.parent / "tools" / "score.py").exists():
        pytest.skip("needs the reference scorer beside the evaluation data")
    score_boxes = runpy.run_path(str(scorer))["score_boxes"]
    for path in sorted(shared_data.glob("videos/*/det-*.txt")):
        expected, scores = score_boxes(path.with_name("gt.txt"), path), evaluate(path, path.with_name("gt.txt"))
        assert {key: getattr(scores, key) for key in expected} == pytest.approx(expected, abs=1e-9)


def test_classes_match_by_name_and_are_ignored_if_one_side_has_none():
    def boxes(class_id, names=None):
        return Detections.from_arrays(0, [[0, 0, 9, 9], [20, 20, 29, 29]], 1, class_id, class_names=names)

    truth = boxes([1, 2], {1: "Person", 2: "car"})
    assert evaluate(boxes([5, 1], {5: "person", 1: "car"}), truth).ap50 == 100
    assert evaluate(boxes([2, 1]), truth).ap50 == 0
    assert evaluate(boxes(-1), truth).ap50 == evaluate(boxes([2, 1]), truth, ignore_classes=True).ap50 == 100
    assert evaluate(boxes(0), boxes(1, {1: "person"})).ap50 == 100
    with pytest.raises(JaxdetError, match="pedestrian.*--ignore-classes"):
        evaluate(boxes(0, {0: "pedestrian"}), truth)


def test_nan_and_an_empty_truth_are_errors():
    found, truth = scene(0)
    with pytest.raises(JaxdetError, match="box 0: the score is NaN"):
        evaluate(replace(found, score=found.score * np.nan), truth)
    with pytest.raises(JaxdetError, match="no objects"):
        evaluate(found, truth[:0])


def test_the_command_prints_the_protocol_and_needs_no_jax(tmp_path, capsys):
    found, truth = scene(0)
    arguments = ["evaluate", str(saved(tmp_path, found, "csv")), str(saved(tmp_path, truth, "mot"))]
    assert main(arguments) == 0 and f"{ap50(found, truth):.2f}  all-point AP" in capsys.readouterr().out
    script = f"import sys; from jaxdet.cli import main; main({[*arguments, '--json']}); assert 'jax' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert json.loads(printed)["ap50"] == pytest.approx(ap50(found, truth))

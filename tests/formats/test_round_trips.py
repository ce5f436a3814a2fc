import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from box_samples import SIZE, SUFFIXES, assert_same_boxes, labels, saved, scene

from jaxdet import Detections, JaxdetError, ReadOptions, convert, evaluate, read_boxes, write_boxes
from jaxdet.cli import main
from jaxdet.formats import output_path

NAMED = ("csv", "coco", "supervision-json", "ultralytics", "voc", "cvat")
HOSTILE = [
    "=1+1",
    "-2+3",
    "@SUM(A1)",
    "'=quoted",
    'a,"b";c',
    "<b>&amp;",
    "a\x1b[2Jb",
    "two\nlines",
    "自転車 é",
    "../up",
    "_x0041_",
]
every_format = pytest.mark.parametrize("format", SUFFIXES)


@every_format
@pytest.mark.parametrize("seed", range(4))
def test_every_format_round_trips(tmp_path, format, seed):
    found, truth = scene(seed, classes=3 * (seed % 2))
    boxes = replace(truth, score=np.linspace(-3, 140, len(truth)), extra={}) if seed > 1 else found
    boxes = boxes[~np.isin(boxes.frame, [0, 5])]
    file = read_boxes(saved(tmp_path, boxes, format))
    assert file.format == format
    assert_same_boxes(file.detections, boxes, classes=format in NAMED)


@every_format
def test_no_boxes_round_trip(tmp_path, format):
    path = saved(tmp_path, Detections.concatenate([]), format)
    assert len((file := read_boxes(path)).detections) == 0
    write_boxes(answer := output_path(tmp_path / "out", file), scene(0)[0], file, size=SIZE)
    assert_same_boxes(read_boxes(answer).detections, scene(0)[0], classes=False)


@every_format
def test_boxes_of_no_area_or_partly_outside_round_trip(tmp_path, format):
    boxes = Detections.from_arrays([0, 0, 3], [[5, 5, 5, 5], [-20, -9, 30, 40], [600, 400, 700, 520]], [0.5, 0, 1])
    assert_same_boxes(read_boxes(saved(tmp_path, boxes, format)).detections, boxes, classes=False)


@every_format
def test_an_answer_keeps_what_did_not_change_and_adds_what_did(tmp_path, format):
    _, truth = scene(1, classes=2)
    file = read_boxes(saved(tmp_path, replace(truth, extra={})[truth.frame < 9], format))
    old = file.detections[np.arange(len(file.detections)) % 5 > 0]
    old = replace(old, xyxy=old.xyxy + (old.frame % 2)[:, None], score=np.linspace(0.1, 0.9, len(old)))
    new = Detections.from_arrays([2, 11], [[1, 2, 30, 40]] * 2, 0.25, old.class_id[0], 77)
    answer = Detections.concatenate([old, new])
    answer = replace(answer, extra={"origin": np.array(["kept"] * len(old) + ["found"] * 2)})
    write_boxes(path := output_path(tmp_path / "out", file), answer, file)
    assert (again := read_boxes(path)).format == format
    assert_same_boxes(again.detections, answer)
    text = "".join(part.read_text() for part in (path.iterdir() if path.is_dir() else [path]))
    assert ("found" in text) == (format not in ("mot", "ultralytics"))


@every_format
def test_written_scores_keep_their_order_and_ties(tmp_path, format):
    scores = np.array([1 - 1e-15, 1 - 2e-15, 1.0, 0.5, 0.5, 1e-300, 2e-300, -1e9, 0.1 + 1e-8, 0.1])
    boxes = Detections.from_arrays(0, [[0, 0, 9, 9]] * len(scores), scores)
    again = read_boxes(saved(tmp_path, boxes, format)).detections.score
    np.testing.assert_array_equal(np.sign(again[:, None] - again), np.sign(scores[:, None] - scores))


@pytest.mark.parametrize("format", NAMED)
def test_class_names_stay_text(tmp_path, format):
    boxes = Detections.from_arrays(
        0, [[0, 0, 9, 9]] * len(HOSTILE), 0.5, range(len(HOSTILE)), -1, dict(enumerate(HOSTILE))
    )
    assert labels(read_boxes(path := saved(tmp_path, boxes, format)).detections) == HOSTILE
    if format == "csv":
        assert not any(row["class_name"][0] in "=+-@" for row in csv.DictReader(path.open(newline="")))


@pytest.mark.parametrize("classes", [0, 3])
def test_the_same_boxes_score_the_same_in_every_pair_of_formats(tmp_path, classes):
    found, truth = scene(2, classes=classes)
    formats = [format for format in SUFFIXES if format != "mot" or not classes]
    expected = evaluate(found, truth)
    files = {format: saved(tmp_path, found, format) for format in formats}
    for truth_format in set(formats) - {"ultralytics", "coco-results"}:
        truth_file = saved(tmp_path, truth, truth_format, "truth")
        for format, path in files.items():
            if classes and format == "coco-results" and truth_format in ("voc", "cvat"):
                with pytest.raises(JaxdetError, match="only names its classes.*--ignore-classes"):
                    evaluate(path, truth_file)
            else:
                scores = evaluate(path, truth_file)
                assert (scores.ap50, scores.coco_ap) == pytest.approx((expected.ap50, expected.coco_ap), abs=0.05)


def test_converting_through_every_format_loses_nothing(tmp_path):
    found, truth = scene(3)
    paths = [saved(tmp_path, found, "mot"), saved(tmp_path, truth, "mot", "truth")]
    for format in ("cvat", "coco", "voc", "supervision-json", "coco-results", "csv", "mot"):
        sources, paths = paths, [tmp_path / f"{format}-{side}{SUFFIXES[format]}" for side in "ab"]
        for source, path in zip(sources, paths, strict=True):
            assert main(["convert", str(source), "--out", str(path), "--format", format]) == 0
    assert_same_boxes(read_boxes(paths[0]).detections, found)
    assert evaluate(*paths) == evaluate(found, truth)


def test_real_truth_keeps_its_ap_when_converted(shared_data, tmp_path):
    folder = shared_data / "videos" / "MOT16-11"
    expected = evaluate(folder / "det-sdp.txt", folder / "gt.txt").ap50
    for name in ("gt.json", "gt.csv", "gt.xml"):
        convert(folder / "gt.txt", tmp_path / name)
        assert evaluate(folder / "det-sdp.txt", tmp_path / name).ap50 == pytest.approx(expected, abs=0.05)


def mutate(data, rng):
    at, span = rng.integers(len(data) + 1), rng.integers(1, 12)
    tokens = [
        b"",
        b"-",
        b"nan",
        b"1e999",
        b"9" * 30,
        b'"',
        b"\0",
        b"\xff",
        b"\n",
        b",",
        b"[]",
        b"null",
        b"<a/>",
        b" ",
        b".",
    ]
    inserted = [tokens[rng.integers(len(tokens))], rng.bytes(span), data[rng.integers(len(data) + 1) :][:span]]
    return (
        data[:at]
        + inserted[rng.choice([0, 0, 1, 2])]
        + (data[at + rng.choice([0, 1, span]) :] if rng.random() > 0.03 else b"")
    )


def read_and_answer(path, out):
    """Whatever can be read can also be answered."""
    try:
        file = read_boxes(path)
        assert np.isfinite(file.detections.xyxy).all() and np.isfinite(file.detections.score).all()
        if file.detections.frame.max(initial=0) < 100:
            boxes = replace(file.detections, xyxy=file.detections.xyxy / 2, score=file.detections.score / 2)
            new = Detections.from_arrays(4, [1, 1, 5, 5], 0.5, boxes.class_id.max(initial=-1))
            write_boxes(output_path(out, file), Detections.concatenate([boxes, new]), file)
    except JaxdetError as error:
        assert path.name in str(error) or str(out) in str(error)
        return False
    return True


@every_format
@pytest.mark.filterwarnings("error")
def test_mutated_bytes_give_a_result_or_our_error(tmp_path, format):
    path, rng = saved(tmp_path, scene(4, frames=2, objects=2, classes=2)[1], format), np.random.default_rng(0)
    originals = {file: file.read_bytes() for file in (sorted(path.iterdir()) if path.is_dir() else [path])}
    outcomes = set()
    for _ in range(150):
        victim = list(originals)[rng.integers(len(originals))]
        victim.write_bytes(mutate(originals[victim], rng))
        outcomes.add(read_and_answer(path, tmp_path / "out"))
        victim.write_bytes(originals[victim])
    assert outcomes == {True, False}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["coco", "coco-results", "supervision-json"])
def test_json_values_of_the_wrong_kind_give_a_result_or_our_error(tmp_path, format):
    path = saved(tmp_path, scene(4, frames=2, objects=1, classes=1)[1], format)
    document = json.loads(path.read_text())

    def places(node):
        for key in range(len(node)) if isinstance(node, list) else list(node) if isinstance(node, dict) else ():
            yield node, key
            yield from places(node[key])

    outcomes = set()
    for node, key in list(places(document)):
        original = node[key]
        for node[key] in (None, "x", [], {}, [[1]], -1, 1e308, 10**400, True):
            path.write_text(json.dumps(document))
            outcomes.add(read_and_answer(path, tmp_path / "out"))
        node[key] = original
    assert outcomes == {True, False}


def test_ultralytics_needs_a_size_to_be_written(tmp_path):
    source = saved(tmp_path, scene(0)[0], "mot")
    with pytest.raises(JaxdetError, match="--frame-size"):
        convert(source, tmp_path / "labels", "ultralytics")
    convert(source, tmp_path / "labels", "ultralytics", options=ReadOptions(frame_size=SIZE))
    assert_same_boxes(read_boxes(tmp_path / "labels").detections, scene(0)[0])

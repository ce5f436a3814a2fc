"""`jaxdet adapt` on the files that people bring, with a clip so small and training so short that only files matter."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from box_samples import SUFFIXES, labels
from clips import packet_spans, write_clip
from tiny_adaptation import FRAMES, SIZE, adapt_quickly, tiny_clip

from jaxdet import Detections, evaluate, open_video, read_boxes, write_boxes
from jaxdet.cli import main
from jaxdet.formats import ReadOptions, output_path

METHODS = pytest.mark.parametrize("method", ["default", "paper"])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return tiny_clip(tmp_path_factory.mktemp("clip"))


def adapted(clip, source, out, method="default", reading=ReadOptions()):
    """The input and the answer, both as they read from disk."""
    adapt_quickly(clip.path, out, source, method=method, reading=reading)
    given = read_boxes(source, reading, open_video(clip.path))
    answer = read_boxes(output_path(out, given), reading, open_video(clip.path))
    assert (out / "report.html").stat().st_size < 20e6
    return given, answer


@pytest.mark.parametrize("format", SUFFIXES)
def test_the_answer_is_in_the_given_format_with_its_ids_and_names(clip, tmp_path, format):
    boxes = replace(clip.found, class_id=np.full(len(clip.found), 3), class_names={3: "=walker <b>"})
    boxes = replace(boxes, track_id=np.where(boxes.score > np.median(boxes.score), 500 + np.arange(len(boxes)), -1))
    write_boxes(source := tmp_path / f"in{SUFFIXES[format]}", boxes, video=open_video(clip.path), format=format)
    given, answer = adapted(clip, source, tmp_path / "out")
    assert answer.format == format and set(labels(answer.detections)) == set(labels(given.detections))
    assert set(answer.detections.track_id) >= set(given.detections.track_id) - {-1}
    assert evaluate(answer.detections, clip.truth).ap50 > evaluate(given.detections, clip.truth).ap50


@METHODS
def test_other_columns_and_the_way_of_saving_survive(clip, tmp_path, method):
    rows = np.c_[clip.found.frame, clip.found.xyxy, clip.found.score, np.arange(len(clip.found))].round(3).tolist()
    lines = ["Frame;x1;y1;x2;y2;Score;Ticket", *(";".join(f"{value:g}" for value in row) for row in rows)]
    (source := tmp_path / "in.csv").write_text("\n".join(lines).replace(".", ","), "utf-8-sig", newline="\r\n")
    adapted(clip, source, tmp_path / "out", method)
    before, after = (
        list(csv.DictReader(path.open(encoding="utf-8-sig"), delimiter=";"))
        for path in (source, tmp_path / "out" / "detections.csv")
    )
    if method == "paper":
        assert before != after and [row | {"Score": ""} for row in before] == [row | {"Score": ""} for row in after]
    else:
        frame_of = {row["Ticket"]: row["Frame"] for row in before}
        assert {row["Ticket"] for row in after if row["origin"] in ("filled", "found")} == {"-1"}
        kept = {row["Ticket"]: row["Frame"] for row in after if row["origin"] in ("kept", "moved")}
        assert kept.items() <= frame_of.items() and len(kept) > 0.9 * len(before)


def test_a_strided_folder_is_answered_in_its_own_numbering(clip, tmp_path):
    seen = clip.found[clip.found.frame % 2 == 1]
    write_boxes(tmp_path / "labels", replace(seen, frame=seen.frame // 2), format="ultralytics", size=SIZE)
    given, answer = adapted(clip, tmp_path / "labels", tmp_path / "out", reading=ReadOptions(stride=2))
    truth = clip.truth[clip.truth.frame % 2 == 1]
    assert evaluate(answer.detections, truth).ap50 >= evaluate(given.detections, truth).ap50 > 30


def with_odd_boxes(found):
    odd = [
        [20, 20, 20, 20],
        [30, 10, 30, 50],
        [-15, -15, 10, 30],
        [SIZE[0] - 5, 60, SIZE[0] + 30, 140],
        [-99, -99, 999, 999],
    ]
    return Detections.concatenate([found, Detections.from_arrays([3, 4, 5, 6, 7], odd, found.score.max())])


DEGENERATE = {
    "constant scores": lambda found: replace(found, score=np.full(len(found), -1.0)),
    "two scores": lambda found: replace(found, score=1.0 * (found.score > np.quantile(found.score, 0.3))),
    "no scores": lambda found: found,
    "huge scores": lambda found: replace(found, score=(found.score - 0.5) * 1e30),
    "no boxes": lambda found: found[:0],
    "one box": lambda found: found[:1],
    "one frame": lambda found: found[found.frame == FRAMES - 1],
    "frames without boxes": lambda found: found[(found.frame > 8) & (found.frame % 7 > 2)],
    "odd boxes": with_odd_boxes,
    "only boxes of no area": lambda found: replace(found, xyxy=found.xyxy[:, [0, 1, 0, 1]]),
    "every box twice": lambda found: Detections.concatenate([found, found]),
}


@METHODS
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_scores_and_boxes_give_a_sound_result(clip, tmp_path, case, method):
    write_boxes(source := tmp_path / "in.txt", DEGENERATE[case](clip.found))
    if case == "no scores":
        source.write_text("".join(",".join(line.split(",")[:6]) + "\n" for line in source.read_text().splitlines()))
    given, answer = adapted(clip, source, tmp_path / "out", method)
    assert method == "default" or len(answer.detections) == len(given.detections)
    assert len({line.count(",") for line in answer.path.read_text().splitlines()}) <= 1
    assert evaluate(answer.detections, clip.truth).ap50 >= evaluate(given.detections, clip.truth).ap50 - 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,-1,5,5,9,9,nan\n", "in.txt, line 1: score is 'nan'"),
        ("900,-1,5,5,9,9,1\n", "in.txt: its boxes need 900 frames"),
        ("1,-1,900,500,90,90,1\n", "in.txt: 1 of 1 boxes lie outside"),
    ],
)
def test_nan_and_another_videos_boxes_get_one_line(clip, tmp_path, capsys, text, message):
    (tmp_path / "in.txt").write_text(text)
    assert (
        main(["adapt", str(clip.path), "--detections", str(tmp_path / "in.txt"), "--out", str(tmp_path / "out")]) == 1
    )
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize("damage", ["cut", "hole"])
def test_a_damaged_video_warns_if_the_boxes_end_before_the_damage_and_fails_if_not(tmp_path, capsys, damage):
    path = write_clip(tmp_path / "a.mp4", options={"bf": "0"}, container_options={"movflags": "+faststart"})
    (position, size), data = packet_spans(path)[30], path.read_bytes()
    path.write_bytes(data[:position] + (b"" if damage == "cut" else bytes(size) + data[position + size :]))
    for frames, status in ((40, 1), (30, 0)):
        write_boxes(tmp_path / "in.txt", Detections.from_arrays(range(frames), [[10, 10, 30, 50]] * frames))
        arguments = [path, "--detections", tmp_path / "in.txt", "--out", tmp_path / "out", "--no-student"]
        assert main(["adapt", *map(str, arguments)]) == status
        assert "a.mp4: truncated or damaged" in capsys.readouterr().err
        assert (tmp_path / "out" / "detections.txt").exists() == (status == 0)


def test_inputs_and_other_files_in_the_output_folder_are_left_alone(clip, tmp_path, capsys):
    write_boxes(source := tmp_path / "detections.txt", clip.found)
    (tmp_path / "model").mkdir()
    mine = {source: source.read_bytes(), tmp_path / "notes.md": b"mine", tmp_path / "model" / "best.pt": b"mine"}
    for path, data in mine.items():
        path.write_bytes(data)
    assert main(["adapt", str(clip.path), "--detections", str(source), "--out", str(tmp_path)]) == 1
    assert "would replace the input" in capsys.readouterr().err
    write_boxes(tmp_path / "in.csv", clip.found)
    adapted(clip, tmp_path / "in.csv", tmp_path)
    assert {path: path.read_bytes() for path in mine} == mine

import re
from dataclasses import replace

import numpy as np
import pytest
from box_samples import assert_same_boxes, labels

from jaxdet import Detections, JaxdetError, ReadOptions, read_boxes, write_boxes
from jaxdet.formats.spreadsheet import write_csv
from jaxdet.formats.table import read_table

CSV = """frame,x_min,y_min,x_max,y_max,confidence,class_id,class_name
0,10.5,20,40.5,80,0.9,0,person
2,1,2,3.25,4,0.125,2,traffic light
"""
MOT = "1,-1,11.5,21,30,60,0.9,-1,-1,-1\n3,-1,2,3,2.25,2,0.125,-1,-1,-1\n"
BOXES = Detections.from_arrays(
    [0, 2], [[10.5, 20, 40.5, 80], [1, 2, 3.25, 4]], [0.9, 0.125], [0, 2], -1, {0: "person", 2: "traffic light"}
)


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


SAVED_AS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "bars": lambda text: text.replace(",", "|"),
    "decimal comma": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal comma": each_line(lambda line: ",".join(f'"{cell.replace(".", ",")}"' for cell in line.split(","))),
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "padding": each_line(lambda line: "  " + line.replace(",", " ,  ") + " "),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n  \n"),
    "trailing separator": each_line(lambda line: line + ","),
    "one trailing separator": lambda text: text.rstrip() + ",\n",
    "empty first column": each_line(lambda line: "," + line),
    "scientific": lambda text: re.sub(r"(?<![a-z_])-?\d[\d.]*", lambda found: f"{float(found[0]):.6E}", text),
    "title": lambda text: "Camera 3, exported 2024-05-01,,,\n\n" + text,
    "title with numbers": lambda text: "Run 3 of 4 12 05 2024\n" + text,
    "Excel's hint": lambda text: "sep=;\n" + text.replace(",", ";"),
    "comments": lambda text: "# made by a detector, v2\n" + text + "# the end\n",
    "joined files": lambda text: text.replace("\n2,1,", "\n" + CSV.split("\n")[0] + "\n2,1,"),
}


def read(tmp_path, text, name="a.csv", **options):
    (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_boxes(path, ReadOptions(**options))


@pytest.mark.parametrize("clean", [CSV, MOT], ids=["csv", "mot"])
@pytest.mark.parametrize("way", SAVED_AS)
def test_tables_as_people_save_them_read_like_clean_ones_and_can_be_answered(tmp_path, way, clean):
    file = read(tmp_path, SAVED_AS[way](clean))
    assert_same_boxes(file.detections, BOXES, classes=clean is CSV)
    new = Detections.from_arrays(7, [1.5, 1, 5, 5], 0.75, file.detections.class_id[0], 4)
    answer = Detections.concatenate([replace(file.detections, score=np.array([0.25, 0.5])), new])
    write_boxes(tmp_path / "b.csv", answer, file)
    assert_same_boxes(read_boxes(tmp_path / "b.csv").detections, answer)


@pytest.mark.parametrize(
    "text",
    [
        CSV.encode("utf-16"),
        CSV.replace(CSV[:60], CSV[:60].upper()),
        CSV.replace("x_min,y_min,x_max,y_max,confidence", "X Min,Y-Min,xMax,y2,Score"),
        each_line(lambda line: ",".join(reversed(line.split(","))))(CSV),
        ",frame_index,left,top,width,height,conf,class,name\n"
        "0,0,10.5,20,30,60,.9,0,person\n1,2,1,2,2.25,2,.125,2,traffic light",
    ],
)
def test_headers_in_other_spellings_and_orders(tmp_path, text):
    assert_same_boxes(read(tmp_path, text).detections, BOXES)


@pytest.mark.parametrize("separator", [" ", "   ", ", ", " \t"])
def test_motchallenge_with_spaces(tmp_path, separator):
    assert_same_boxes(read(tmp_path, MOT.replace(",", separator), "a.txt").detections, BOXES, classes=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("0.125", "nan"), "line 3: confidence is 'nan'"),
        (CSV.replace("0.125", ""), "line 3: confidence is empty"),
        (CSV.replace("10.5", "inf"), "line 2: x_min is 'inf'"),
        (CSV.replace("10.5", "10,5"), "line 2: 9 cells where 8.*decimal comma"),
        (CSV.replace("40.5", '"1,040"'), "line 2: the comma .* decimals or thousands"),
        ("frame;x_min;y_min;x_max;y_max\n1,000;1;2;3;4\n", "line 2: the comma .* decimals or thousands"),
        ("frame;x_min;y_min;x_max;y_max\n1.000;1,5;2;3;4\n", "decimals or thousands"),
        (CSV.replace("person", '"person'), "line 2: a quotation mark is never closed"),
        (CSV.replace("class_id", "Frame"), "2 columns are named frame"),
        (CSV.replace("frame", "tick"), "no column named frame.*--frame-column"),
        (CSV.replace("\n2,", "\n2.5,"), "line 3: the frame is not a whole number"),
        (CSV.replace("40.5", "4"), "line 2: the box has a negative width"),
        (CSV.replace("person", "café").encode("cp1252"), "save it as UTF-8"),
        ("frame,x,y,w,h,score,class\n1,5,5,9,9,0.5,0\n", "neither MOTChallenge rows nor a header"),
        ("0" + MOT[1:], "line 1: this frame lies before the first.*--frame-base"),
        ("30,60,0.9\n" + MOT, "neither MOTChallenge rows"),
        ("x" + MOT[1:], "line 1: frame is 'x'"),
        (MOT + "4,-1,2,3", "line 3: width is empty"),
        (MOT.replace(".", ","), "decimal comma"),
        (MOT.replace(".", ",").replace("2,2,25", "2,25,2,5").replace("21,", "21,5,"), "decimal comma"),
        ("0 0.5 0.5 0.1 0.1\n", "Ultralytics labels give their folder"),
        ("Dear reader,\nthis is a letter.\n", "neither MOTChallenge"),
    ],
)
def test_ambiguous_or_broken_tables_name_the_cause(tmp_path, text, message):
    with pytest.raises(JaxdetError, match=f"a.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("row", ["1,000;1;2;1,040.5;4", "1.000;1;2;1.040,5;4", "1000;1;2;1040,500;4"])
def test_thousands_separators_are_read_where_a_number_shows_both_marks(tmp_path, row):
    boxes = read(tmp_path, f"frame;x_min;y_min;x_max;y_max\n{row}").detections
    assert (boxes.frame[0], boxes.xyxy[0, 2]) == (1000, 1040.5)


@pytest.mark.parametrize("ids", [("", ""), (4, 4)])
def test_a_class_typed_in_two_ways_is_one_class(tmp_path, ids):
    text = "frame,x1,y1,x2,y2,class_id,label\n0,1,1,5,5,{},Caf\u00e9\n0,1,1,5,5,{},cafe\u0301".format(*ids)
    assert len(set(read(tmp_path, text).detections.class_id)) == 1


def test_options_say_what_a_table_cannot(tmp_path):
    assert read(tmp_path, CSV.replace("frame", "Tick"), frame_column="tick").detections.frame.tolist() == [0, 2]
    assert read(tmp_path, CSV.replace("\n0,", "\n1,"), frame_base=1).detections.frame.tolist() == [0, 1]
    assert read(tmp_path, "0" + MOT[1:], frame_base=0).detections.frame.tolist() == [0, 3]
    strided = read(tmp_path, CSV, stride=5)
    assert strided.detections.frame.tolist() == [0, 10]
    assert strided.examined(np.arange(7)).nonzero()[0].tolist() == [0, 5]


def test_motchallenges_column_names_in_a_header_count_from_0_with_a_warning(tmp_path, caplog):
    file = read(tmp_path, "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n" + MOT)
    assert file.detections.frame.tolist() == [1, 3] and "--frame-base 1" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "1,-1,11.50,21,30,60,0.9,-3.70694,-7.1,0\r\n3,-1,2e0,3,2.25,2,0.125,-1,-1,-1\r\n",
        "1, -1, 11.5, 21, 30, 60, 0.9\n3, -1, 2, 3, 2.25, 2, 0.125\n",
        "\ufeffMy export\nNote;FRAME;x1;y1;x2;y2;Score;\na b;0;10,50;20;40,5;80;0,9;\n;2;1;2;3,25;4;0,125;\n",
    ],
)
def test_rescoring_changes_only_the_score_token(tmp_path, text):
    file = read(tmp_path, text)
    write_boxes(tmp_path / "b", replace(file.detections, score=np.array([0.4, 0.125])), file)
    assert (tmp_path / "b").read_bytes().decode() == text.replace("0.9", "0.4").replace("0,9", "0,4")


def test_new_rows_get_minus_one_in_columns_that_we_do_not_know(tmp_path):
    new = Detections.from_arrays(1, [0, 0, 5, 5], 0.5, track_id=3)
    for text, row in (
        ("1,7,1,1,9,9,0.9,4.5,6.5,0\n", "2,3,1,1,5,5,0.5,-1,-1,-1"),
        ("1,7,1,1,9,9,0.9\n", "2,3,1,1,5,5,0.5"),
        ("frame,x1,y1,x2,y2,zone\n0,0,0,9,9,=door\n", "1,0,0,5,5,-1,0.5,3"),
    ):
        file = read(tmp_path, text)
        write_boxes(tmp_path / "b", Detections.concatenate([file.detections, new]), file)
        assert (tmp_path / "b").read_text().splitlines()[-1] == row
    assert "0,0,0,9,9,'=door,1,-1" in (tmp_path / "b").read_text()


def test_absent_scores_and_classes(tmp_path):
    file = read(tmp_path, "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,frame\r\n1,2,3,4,,,,0\r\n")
    assert not file.scored and (file.detections.score[0], labels(file.detections)) == (1, [-1])
    assert not read(tmp_path, "1,-1,1,1,5,5\n").scored
    for empty in ("", "\n", "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id\r\n"):
        assert len(read(tmp_path, empty).detections) == 0


def truth_of(tmp_path, rows):
    (path := tmp_path / "gt.txt").write_text("".join(f"1,{key},1,1,9,9,{row}\n" for key, row in enumerate(rows)))
    return read_boxes(path, truth=True).detections


def test_world_coordinates_are_not_class_and_visibility(tmp_path):
    truth = truth_of(tmp_path, ["1,3,0.2,0", "0,-4.1,-7.3,0"])
    assert truth.extra["ignore"].tolist() == [False, True]


def test_nine_columns_ignore_distractors_and_hidden_people_and_drop_vehicles(tmp_path):
    truth = truth_of(tmp_path, ["1,1,1", "1,1,0.4", "0,7,1", "0,3,1", "0,1,1"])
    assert (truth.track_id.tolist(), truth.extra["ignore"].tolist()) == ([0, 1, 2, 4], [False, True, True, True])


def test_cvats_labels_file_turns_those_rules_off(tmp_path):
    (tmp_path / "labels.txt").write_text("dog\ncat\nbird\n")
    truth = truth_of(tmp_path, ["1,2,0", "1,3,1"])
    assert labels(truth) == ["cat", "bird"] and not truth.extra["ignore"].any()


def test_spreadsheet_safe_cells_round_trip(tmp_path):
    names = ["=cmd|' /C calc'!A0", "+1", "-x", "@a", "\tb", " c", "'=d", "''-e", "it's", "'f", "g\rh", "#1.mp4", "file"]
    write_csv(tmp_path / "a.csv", ["file", "score"], [(name, -0.5) for name in names])
    table = read_table(tmp_path / "a.csv", ("file", "score"))
    assert table.text("file") == names and (table.numbers("score") == -0.5).all()
    assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in table.cells[:, 0])

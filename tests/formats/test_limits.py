import pytest
from box_samples import write_files

from jaxdet import JaxdetError, limits, read_boxes
from jaxdet.cli import main

LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "[" * 100_000, "nested past the limit of 64"),
        ("a.json", '{"a":' * 65 + "1" + "}" * 65, "nested past the limit of 64"),
        ("a.xml", "<annotations>" + "<a>" * 100_000, "nested past the limit of 64"),
        ("a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><annotations>&e9;</annotations>', "entities"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY e SYSTEM "other.txt">]><annotations>&e;</annotations>', "entities"),
        ("a.txt", "1,-1,1,1,5,5,1\n" * 10_001, "limit of 10,000 boxes"),
        ("a.txt", "1e12,-1,1,1,5,5,1\n", "frame is past the limit"),
        ("a.txt", "1,-1,1e300,1,5,5,1\n", "coordinate is past the limit"),
        ("a.txt", "1," * 5000, "limit of 4096 columns"),
        ("a.txt", "1 " * 5000, "limit of 4096 columns"),
        ("a.csv", "frame,x1,y1,x2,y2" + ",a" * 4000 + "\n" + "0,1,1,2,2\n" * 9000, "line 2: 5 cells where 4005"),
    ],
    ids=range(11),
)
def test_input_past_a_limit_is_refused(tmp_path, name, text, message):
    with pytest.raises(JaxdetError, match=f"{name}.*{message}"):
        read_boxes(write_files(tmp_path, {name: text}) / name)


def test_brackets_in_strings_are_not_nesting(tmp_path):
    text = '{"info": "\\\\", "note": "\\"' + "[" * 200 + '", "annotations": []}'
    assert len(read_boxes(write_files(tmp_path, {"a.json": text}) / "a.json").detections) == 0


@pytest.mark.parametrize(
    ("name", "limit"),
    [("a.json", limits.MAX_JSON_BYTES), ("a.xml", limits.MAX_XML_BYTES), ("a.csv", limits.MAX_TABLE_BYTES)],
)
def test_a_file_past_its_size_is_refused_unread(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(limit + 1)
    with pytest.raises(JaxdetError, match="bytes is past the limit"):
        read_boxes(tmp_path / name)


def test_a_far_frame_does_not_make_a_file_for_every_frame_before_it(tmp_path, capsys):
    source = write_files(tmp_path, {"a.txt": "2000000000,-1,1,1,5,5,1\n"}) / "a.txt"
    assert main(["convert", str(source), "--out", str(tmp_path / "voc"), "--format", "voc"]) == 0
    assert len(list((tmp_path / "voc").glob("*.xml"))) == 2
    assert main(["convert", str(source), "--out", str(tmp_path / "b.json")]) == 1
    assert "lists every frame" in capsys.readouterr().err


def test_names_reach_the_terminal_as_text(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path / "a\x1b[2J\n.txt"), "b.txt"]) == 1
    (tmp_path / "b.txt").write_text("1,1,1,1,5,5,1\n")
    assert main(["evaluate", str(tmp_path / "a\x1b[2J\n.txt"), str(tmp_path / "b.txt")]) == 1
    assert capsys.readouterr().err.splitlines()[1].endswith("a\\x1b[2J\\n.txt: no such file or folder")

"""`learn`, `rank` and `search`, on a synthetic index."""

import csv
import json
import unicodedata

import pytest
from colour_world import write_labels, write_still

import jaxdet
from jaxdet import JaxdetError
from jaxdet.cli import main
from jaxdet.formats.labels import read_labels
from jaxdet.formats.rankings import read_ranking
from jaxdet.formats.spreadsheet import write_csv

ROWS = [
    f"stills/{colour}{number}.png,{name},positive"
    for colour, name in [("red", "X1"), ("blue", "X2")]
    for number in (0, 1)
]
TIMED = "file,concept,label,start,end"


@pytest.mark.parametrize("method", ["default", "paper"])
def test_learn_rank_and_evaluate(index, tmp_path, method):
    labels = write_labels(tmp_path / "train.csv", *ROWS, "stills/green0.png,,", "stills/yellow0.png,X1,skip")
    assert jaxdet.learn(index, labels, method=method) == [("X1", 2, 3), ("X2", 2, 4)]
    truth = write_labels(
        tmp_path / "test.csv", *(row.replace("0.", "2.").replace("1.", "3.") for row in ROWS), "stills/green2.png,,"
    )
    for out in (tmp_path / "new/ranks.csv", tmp_path / "ranks.trec"):
        assert main(["rank", str(index), "--out", str(out)]) == 0
        assert len(read_ranking(out)) == 2 * 21
        assert jaxdet.evaluate_ranking(out, truth).map == 100
    assert (tmp_path / "new/ranks.csv").read_text().startswith("concept,file,start,end,score\nX1,")


def test_what_counts_as_a_negative(index, tmp_path, capsys):
    rows = [
        "stills/red0.png,stated,positive,,",
        "stills/blue0.png,stated,negative,,",
        "stills/green0.png,yellow,negative,,",
    ]
    rows += [
        "red then blue.mp4,moment,positive,4.2,5.9",
        "blue then red.mp4,most,positive,,",
        "blue then red.mp4,most,skip,3,",
    ]
    assert jaxdet.learn(index, write_labels(tmp_path / "a.csv", *rows, header=TIMED)) == [
        ("stated", 1, 1),
        ("yellow", 0, 1),
        ("moment", 1, 5),
        ("most", 1, 6),
    ]
    assert jaxdet.search(index, concept="yellow") == jaxdet.search(index, "yellow")
    assert (
        main(
            ["learn", str(index), "--labels", str(write_labels(tmp_path / "b.csv", "stills/red1.png,Stated,positive"))]
        )
        == 0
    )
    assert "stated: 1 positive shots and no negatives" in capsys.readouterr().out
    assert main(["learn", str(index)]) == 0
    summary = capsys.readouterr().out
    assert "yellow: no positives, so the name alone ranks" in summary
    assert "moment: 1 positive and 5 negative" in summary


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("red0.png,a,positive,,", "not in the index: red0.png.*like stills/red0.png"),
        ("stills/red0.png,a,maybe,,", "line 2.*'maybe'"),
        ("stills/red0.png,,positive,,", "concept is empty"),
        ("stills/red0.png,a,positive,,\nstills/red0.png,a,negative,,", "line 3.*both"),
        ("red then blue.mp4,a,positive,60,62", "no shot at 60 s; it is 6 s long"),
        ("red then blue.mp4,a,positive,3,1", "not a span"),
        ("red then blue.mp4,a,positive,0:03,", "start is '0:03'"),
        ("", "no labels"),
    ],
)
def test_bad_labels_are_explained_and_nothing_is_stored(index, tmp_path, row, cause):
    with pytest.raises(JaxdetError, match=cause):
        jaxdet.learn(index, write_labels(tmp_path / "labels.csv", row, header=TIMED))
    assert not (index / "labels.json").exists()


def test_labels_as_a_spreadsheet_saves_them(tmp_path):
    clean = write_labels(tmp_path / "clean.csv", "é.mp4,dog,positive,1.5,2", "b.jpg,dog,skip,,", header=TIMED)
    saved = "Labels\r\nLabel; File ;END;Start;Concept;\r\nPositive ;é.mp4;2;1,5;dog;\r\n;;;;;\r\nSKIP;b.jpg;;;Dog;\r\n"
    (tmp_path / "saved.csv").write_bytes(saved.encode("utf-8-sig"))
    assert read_labels(tmp_path / "saved.csv") == read_labels(clean)


def test_odd_names_stay_text(index, footage, tmp_path, capsys):
    names = ["=cmd|x.png", "o' OR 1=1 --.png", 'a,"b"\n\x1b[31m.png', unicodedata.normalize("NFD", "é.png")]
    for name in names:
        write_still(footage / name, "green")
    jaxdet.build_index(footage, index)
    typed = [*names[:3], ".\\é.png"]
    write_csv(
        tmp_path / "labels.csv", ["file", "concept", "label"], [(name, "@green \x07", "positive") for name in typed]
    )
    assert main(["learn", str(index), "--labels", str(tmp_path / "labels.csv")]) == 0
    assert main(["search", str(index), "--concept", "@green \x07"]) == 0
    assert not {"\x1b", "\x07"} & set(capsys.readouterr().out)
    for out in (tmp_path / "ranks.trec", tmp_path / "ranks.csv"):
        jaxdet.rank(index, out, top=4)
        assert {row[:2] for row in read_ranking(out)} == {("@green \x07", name) for name in names}
    with out.open(newline="") as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    (footage / names[1]).unlink()
    assert jaxdet.build_index(footage, index).removed == 1


def test_search_by_words_and_example(index, footage, capsys):
    assert main(["search", str(index), "something", "yellow", "--top", "4", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [list(hit) for hit in found] == [["file", "start", "end", "score"]] * 4
    assert all("yellow" in hit["file"] for hit in found)
    hits = jaxdet.search(index, like=footage / "stills/green2.png", top=4)
    assert hits[0].file == "stills/green2.png"
    assert all("green" in hit.file for hit in hits)
    assert hits[0].box == pytest.approx((0.1, 0.4, 0.3, 0.7), abs=0.02)


def test_rank_by_words_is_search(index, tmp_path):
    assert jaxdet.rank(index, tmp_path / "ranks.csv", words=["RedThing", "blue"], top=5) == ["RedThing", "blue"]
    ranked = [row[1:4] for row in read_ranking(tmp_path / "ranks.csv") if row.concept == "RedThing"]
    assert ranked == [hit[:3] for hit in jaxdet.search(index, "red thing", top=5)]


def test_this_then_that(index):
    assert jaxdet.search(index, "red", then="blue")[0][:3] == ("red then blue.mp4", 0, 6)
    assert jaxdet.search(index, "blue", then="red")[0][:3] == ("blue then red.mp4", 0, 4)
    assert jaxdet.search(index, "red", then="blue", within=1)[0].score < 0


def test_filters(index):
    assert {hit.file[-5:] for hit in jaxdet.search(index, has=["Disc >= 2"])} == {"3.png"}
    assert jaxdet.search(index, "red", has=["disc>1, traffic_light=0"])[0].file == "stills/red3.png"
    assert [hit[:3] for hit in jaxdet.search(index, "red", has="disc=0")] == [("red then blue.mp4", 2, 4)]
    assert jaxdet.search(index, "red", has="traffic light") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["search"], "give one of"),
        (["search", "red", "--concept", "x"], "give one of"),
        (["search", " "], "empty"),
        (["search", "caf\udce9"], "not UTF-8"),
        (["search", "red", "--top", "0"], "--top"),
        (["search", "--concept", "x"], "no concept named 'x'"),
        (["search", "red", "--has", "disk"], "it has disc"),
        (["search", "red", "--has", "disc>many"], "cannot read the filter"),
        (["rank", "--out", "ranks.csv"], "no concepts yet"),
        (["rank", "--words", "red", "--out", "index/index.json"], "belongs to the index"),
        (["rank", "--words", "red", "--out", "footage/stills/red0.png"], "belongs to the index"),
        (["learn"], "no labels yet"),
    ],
)
def test_mistakes_get_one_line(index, arguments, cause, capsys, monkeypatch):
    monkeypatch.chdir(index.parent)
    assert main([arguments[0], "index", *arguments[1:]]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line

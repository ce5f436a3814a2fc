import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny_models
from colour_world import picture, write_film, write_labels, write_still

import jaxdet
from jaxdet import JaxdetError
from jaxdet.cli import main
from jaxdet.media import video
from jaxdet.store import writer
from jaxdet.store.manifest import locked
from jaxdet.store.shots import Shots

STORED = Path(__file__).parent / "stored" / "version1"


def files(index):
    return Shots(index).catalogue.files


def test_a_second_run_does_only_what_changed_and_keeps_concepts(index, footage, tmp_path):
    labels = write_labels(tmp_path / "labels.csv", "stills/red0.png,warm,positive", "stills/blue0.png,warm,negative")
    jaxdet.learn(index, labels)
    before = jaxdet.search(index, concept="warm", top=99)
    (footage / "stills/blue0.png").unlink()
    write_film(footage / "blue then red.mp4", (2, "green", 1))
    write_still(footage / "a/b/NEW.JPG", "red")
    write_still(footage / ".hidden/x.jpg")
    (footage / "notes.txt").write_text("not footage")
    report = jaxdet.build_index(footage, index)
    assert (report.indexed, report.shots, report.unchanged, report.removed, report.problems) == (2, 2, 16, 1, [])
    after = jaxdet.search(index, concept="warm", top=99)
    assert len(after) == len(before) - 1
    assert next(hit for hit in before if hit.file == "stills/red1.png") in after
    assert jaxdet.learn(index) == [("warm", 1, 0)]


def test_each_video_is_decoded_once(colours, tmp_path, monkeypatch):
    reads, pictures = [], video.Video.pictures
    monkeypatch.setattr(video.Video, "pictures", lambda *given: reads.append(1) or pictures(*given))
    write_film(tmp_path / "in" / "fixed.mp4", (17, None, 0), (1.5, "red", 0), (2, None, 0))
    for _ in range(2):
        jaxdet.build_index(tmp_path / "in", tmp_path / "index")
    assert len(reads) == 1
    (hit,) = jaxdet.search(tmp_path / "index", "red", top=1)
    assert 14 < hit.start < 18.5 and 17 < hit.end <= hit.start + 4


def test_unreadable_and_damaged_files_are_named_on_every_run(index, footage, capsys):
    (footage / "junk.mp4").write_text("junk")
    (footage / "stills/red0.png").write_text("junk")
    (footage / "link.jpg").symlink_to("nowhere")
    os.mkfifo(footage / "pipe.mp4")
    cut = write_film(footage / "cut.mp4", *[(1, "red", scene) for scene in range(12)])
    cut.write_bytes(cut.read_bytes()[:-1500])
    write_still(footage / "z.png")
    for _ in range(2):
        assert main(["index", str(footage), "--out", str(index)]) == 1
        assert sorted(Path(line.split(": ")[1]).name for line in capsys.readouterr().err.splitlines()) == [
            "cut.mp4",
            "junk.mp4",
            "link.jpg",
            "red0.png",
        ]
    assert {"z.png", "cut.mp4", "stills/red0.png"} <= set(files(index))
    assert "junk.mp4" not in files(index)


def test_a_missing_empty_or_other_folder_empties_nothing(index, footage, tmp_path):
    before = files(index)
    footage.rename(tmp_path / "away")
    with pytest.raises(JaxdetError, match="no such folder"):
        jaxdet.build_index(footage, index)
    footage.mkdir()
    with pytest.raises(JaxdetError, match="mounted"):
        jaxdet.build_index(footage, index)
    with pytest.raises(JaxdetError, match="none of its files"):
        jaxdet.build_index(tmp_path / "away" / "stills", index)
    assert files(index) == before
    assert jaxdet.build_index(tmp_path / "away", index).unchanged == len(before)


def test_a_linked_disk_that_is_not_mounted_keeps_its_shots(index, footage, tmp_path):
    (footage / "stills").rename(tmp_path / "disk")
    (footage / "stills").symlink_to(tmp_path / "disk")
    (footage / "loop").symlink_to(footage)
    assert jaxdet.build_index(footage, index).unchanged == 18
    (tmp_path / "disk").rename(tmp_path / "unplugged")
    report = jaxdet.build_index(footage, index)
    assert (report.removed, len(report.problems), len(files(index))) == (0, 1, 18)


def test_a_mount_point_left_empty_keeps_its_shots_until_the_disk_is_back(index, footage, tmp_path):
    (footage / "stills").rename(tmp_path / "disk")
    (footage / "stills").mkdir()
    for _ in range(2):
        report = jaxdet.build_index(footage, index)
        assert (report.removed, len(files(index))) == (0, 18) and "not to be mounted" in report.problems[0]
    (footage / "stills").rmdir()
    (tmp_path / "disk").rename(footage / "stills")
    assert jaxdet.build_index(footage, index).unchanged == 18


def test_a_folder_whose_files_were_deleted_loses_its_shots(index, footage):
    deleted = [path.unlink() for path in list((footage / "stills").iterdir())]
    report = jaxdet.build_index(footage, index)
    assert (report.removed, report.problems) == (len(deleted), [])


def test_a_mount_point_that_vanishes_with_its_disk_keeps_its_shots(index, footage, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.path.ismount", lambda path: path == footage / "stills")
        jaxdet.build_index(footage, index)
    (footage / "stills").rename(tmp_path / "unplugged")
    assert jaxdet.build_index(footage, index).removed == 0
    (footage / "stills").mkdir()
    (footage / "stills" / "gone.txt").touch()
    assert jaxdet.build_index(footage, index).removed == len(list((tmp_path / "unplugged").iterdir()))


def test_an_index_works_after_a_move(index, footage, tmp_path):
    before = jaxdet.search(index, "red")
    (moved := tmp_path / "é #1?%20'").mkdir()
    for folder in (index, footage):
        folder.rename(moved / folder.name)
    assert jaxdet.search(moved / "index", "red") == before
    assert Shots(moved / "index").source("stills/red0.png") == moved / "footage/stills/red0.png"
    assert Shots(moved / "index").thumbnail(0).startswith(b"\xff\xd8")


def test_other_settings_writers_and_folders_are_refused(index, footage):
    with pytest.raises(JaxdetError, match="backbone google/siglip2.*not microsoft/resnet-50"):
        jaxdet.build_index(footage, index, backbone="resnet50")
    with pytest.raises(JaxdetError, match="keyframes"):
        jaxdet.build_index(footage, index, keyframes=True)
    with locked(index, "shots", 0), pytest.raises(JaxdetError, match="another jaxdet"):
        jaxdet.build_index(footage, index)
    with pytest.raises(JaxdetError, match="holds other files"):
        jaxdet.build_index(footage, footage / "stills")


def test_keyframes_group_by_subfolder_in_natural_order(colours, tmp_path):
    for name in ("v/10.png", "v/2.png", "w/1.png", "alone.png"):
        write_still(tmp_path / "in" / name)
    jaxdet.build_index(tmp_path / "in", tmp_path / "index", keyframes=True)
    write_still(tmp_path / "in/v/3.png")
    jaxdet.build_index(tmp_path / "in", tmp_path / "index")
    shots = Shots(tmp_path / "index").catalogue
    assert [shots.place(row)[0] for row in shots.of_file("v")] == ["v/2.png", "v/3.png", "v/10.png"]
    assert shots.video.tolist() == [0, 1, 1, 1, 2]


def test_many_small_saves_are_merged_and_a_reader_keeps_its_view(index, footage, monkeypatch):
    monkeypatch.setattr(writer, "_SAVE_SECONDS", -1)
    monkeypatch.setattr(writer, "_SAVE_SHARE", -1)
    reader, before = Shots(index), jaxdet.search(index, "red")
    for path in footage.rglob("*.*"):
        path.touch()
    assert jaxdet.build_index(footage, index).indexed == 18
    assert reader.thumbnail(3) == Shots(index).thumbnail(3)
    jaxdet.build_index(footage, index)
    assert len(list(index.glob("shots.lance/data/*"))) == 1
    assert jaxdet.search(index, "red") == before


def test_the_stored_index_of_version_1_still_reads(colours, tmp_path):
    index = shutil.copytree(STORED, tmp_path / "index")
    assert {hit.file for hit in jaxdet.search(index, concept="warm", top=2)} == {"red.png", "film.mp4"}
    assert jaxdet.search(index, "blue", top=1)[0].file == "blue.png"
    assert jaxdet.learn(index) == [("warm", 1, 2)]


@pytest.mark.parametrize("name", ["index.json", "marks.json", "labels.json"])
def test_a_newer_version_is_refused_by_name(colours, tmp_path, name):
    index = shutil.copytree(STORED, tmp_path / "index")
    (index / name).write_text(json.dumps(json.loads((index / name).read_text()) | {"format": 2}))
    with pytest.raises(JaxdetError, match="format version 2"):
        jaxdet.learn(index)


@pytest.mark.parametrize("pattern", ["*.json", "*.safetensors", "shots.lance/data/*", "shots.lance/_versions/*"])
def test_a_damaged_index_gives_one_line(colours, tmp_path, pattern, capfd):
    index = shutil.copytree(STORED, tmp_path / "index")
    for path in index.glob(pattern):
        path.write_bytes(path.read_bytes()[:40])
    assert main(["search", str(index), "--concept", "warm"]) == 1
    assert len(capfd.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize("backbone", [tiny_models.write_siglip, tiny_models.write_resnet])
def test_the_whole_way_through_tiny_networks(tmp_path, backbone):
    for scene in range(3):
        write_still(tmp_path / f"in/{scene}.png", "red", scene)
    models = [
        "--backbone",
        str(backbone(tmp_path / "backbone")),
        "--detector",
        str(tiny_models.write_detr(tmp_path / "detr")),
    ]
    assert main(["index", str(tmp_path / "in"), "--out", str(index := tmp_path / "index"), *models]) == 0
    jaxdet.learn(index, write_labels(tmp_path / "labels.csv", "0.png,car,positive"), method="paper")
    assert np.isfinite([hit.score for hit in jaxdet.search(index, concept="car")]).sum() == 3
    assert jaxdet.search(index, like=picture("red", 1), top=1)[0].file == "1.png"
    assert main(["search", str(index), "a red car"]) == (backbone is tiny_models.write_resnet)


def test_a_mistyped_model_leaves_no_index(tmp_path):
    write_still(tmp_path / "in/a.png")
    with pytest.raises(JaxdetError):
        jaxdet.build_index(tmp_path / "in", tmp_path / "index", backbone=str(tmp_path / "in"))
    assert not (tmp_path / "index").exists()


def test_a_search_that_keeps_its_index_open_follows_changes(index, footage):
    def found():
        return {hit.file for hit in jaxdet.search(index, "red", top=100)}

    assert jaxdet.search(index, "red") == jaxdet.search(index, "red", keep_open=False)
    for gone in ("stills/red0.png", "stills/red1.png", "stills/blue0.png"):
        before = found()
        (footage / gone).unlink()
        # The last two indexes are made afresh, and have equal manifests.
        if gone != "stills/red0.png":
            shutil.rmtree(index)
        jaxdet.build_index(footage, index)
        assert before - found() == {gone}

import errno
from pathlib import Path

import pytest
from box_samples import saved, scene

from jaxdet import JaxdetError, folders
from jaxdet.cli import main
from jaxdet.files import atomic_path
from jaxdet.folders import write_folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a.txt": b"old"}


def test_what_a_killed_write_left_goes_with_the_next_one(tmp_path):
    killed, other = atomic_path(tmp_path / "a.txt"), atomic_path(tmp_path / "b.txt")
    killed.__enter__().write_text("half")
    with other as unrelated:
        unrelated.write_text("b")
        with atomic_path(tmp_path / "a.txt") as scratch:
            scratch.write_text("a")
    assert contents(tmp_path) == {"a.txt": b"a", "b.txt": b"b"}


def test_no_name_for_an_input_lets_convert_overwrite_it(tmp_path, capsys):
    source, folder = saved(tmp_path, scene(0)[0], "csv"), saved(tmp_path, scene(0)[0], "voc")
    (tmp_path / "link.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    before = contents(tmp_path)
    outputs = [source, tmp_path / "link.csv", tmp_path / "hard.csv", tmp_path / "new" / ".." / source.name]
    for file, out, format in [
        *((source, out, "csv") for out in outputs),
        (source, tmp_path, "voc"),
        (folder, folder, "voc"),
        (folder, folder / "frame_000001.xml", "cvat"),
    ]:
        assert main(["convert", str(file), "--out", str(out), "--format", format]) == 1
        assert "would replace the input" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_folder_replaces_our_files_and_keeps_the_users(tmp_path, monkeypatch, can_exchange):
    if not can_exchange:
        monkeypatch.setattr(folders, "_exchange", lambda *_: False)
    write_folder(folder := tmp_path / "labels", {"1.txt": b"a", "2.txt": b"b"})
    (folder / "notes.txt").write_text("mine")
    write_folder(folder, {"1.txt": b"c"})
    assert {name: data for name, data in contents(tmp_path).items() if "/." not in name} == {
        "labels/1.txt": b"c",
        "labels/notes.txt": b"mine",
    }


def test_a_folder_of_someone_elses_labels_is_refused(tmp_path):
    (tmp_path / "7.txt").write_text("mine")
    with pytest.raises(JaxdetError, match="holds 7.txt, which jaxdet did not write"):
        write_folder(tmp_path, {"1.txt": b""})
    assert contents(tmp_path) == {"7.txt": b"mine"}


def test_a_full_disk_leaves_the_old_folder_whole(tmp_path, monkeypatch):
    write_folder(tmp_path / "labels", {"1.txt": b"a", "2.txt": b"b"})
    before, write = contents(tmp_path), Path.write_bytes

    def fill_up(path, data):
        if path.name == "2.txt":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(OSError, match="No space.*labels'$"):
        write_folder(tmp_path / "labels", {"1.txt": b"c", "2.txt": b"d"})
    assert contents(tmp_path) == before

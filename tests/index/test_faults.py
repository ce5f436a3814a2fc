"""Kills, Ctrl-C and a full disk, at seeded points of `index` and `learn`."""

import multiprocessing
import os
import resource
import shutil
import signal
import sys
import time

import colour_world
import numpy as np
import pytest

import jaxdet
from jaxdet.cli import main
from jaxdet.store import lessons, writer
from jaxdet.store.shots import Shots

WRITING_CODE = ("store/writer.py", "store/lessons.py", "store/manifest.py", "jaxdet/files.py")
WRITING_FUNCTIONS = {"save", "finish", "_append", "_publish", "_recover", "write_manifest", "_write", "atomic_path"}


def run_until(arguments, fault, point, log):
    """In a child: run a command, with a fault at its `point`th line of writing code, or at that many bytes."""
    colour_world.install()
    writer._SAVE_SECONDS, writer._SAVE_SHARE, writer._ROWS_IN_MEMORY = -1, -1, 2
    os.dup2(log.fileno(), 2)
    lines = iter(range(point - 1, -(10**9), -1))

    def on_line(frame, event, _):
        if event == "line" and next(lines) == 0:
            # The timer's default action kills, a moment later, so also in the middle of Lance's own writing.
            signal.setitimer(signal.ITIMER_REAL, 1e-6 + point % 3 * 1e-3) if fault == "kill" else signal.raise_signal(
                signal.SIGINT
            )
        return on_line

    def on_call(frame, *_):
        return (
            on_line
            if frame.f_code.co_name in WRITING_FUNCTIONS and frame.f_code.co_filename.endswith(WRITING_CODE)
            else None
        )

    if fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (point, point))
    else:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.settrace(on_call)
    status = main(arguments)
    # A fault at one of the last lines must not lose the race with the end of the command.
    time.sleep(1 if fault == "kill" else 0)
    os._exit(status)


def break_command(arguments, fault, point):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxdet.jobs.index", "jaxdet.jobs.learn", "jaxdet.cli", "pytest"])
    heard, log = context.Pipe(duplex=False)
    child = context.Process(target=run_until, args=(arguments, fault, point, log))
    child.start()
    log.close()
    with open(heard.fileno(), closefd=False) as pipe:
        errors = pipe.read()
    child.join()
    assert child.exitcode == {"kill": -signal.SIGALRM, "interrupt": 130, "full": 1}[fault], errors
    assert len(errors.splitlines()) == (fault != "kill"), errors


def contents(index):
    shots, by_file = Shots(index), {}
    for row in range(len(shots)):
        file, *span = shots.catalogue.place(row)
        image = shots.features(["image"], np.array([row]))["image"].tobytes()
        by_file.setdefault(file, []).append((*span, image, shots.thumbnail(row)))
    return by_file


def seeded(fault, count, limit):
    return [(fault, int(point)) for point in np.random.default_rng(count).choice(limit, count, replace=False) + 1]


@pytest.mark.parametrize(
    ("fault", "point"), [*seeded("kill", 14, 130), *seeded("interrupt", 3, 130), ("full", 100), ("full", 6000)]
)
def test_index(index, footage, tmp_path, fault, point):
    before = contents(index)
    (footage / "stills/red0.png").unlink()
    colour_world.write_still(footage / "stills/blue0.png", "green")
    colour_world.write_film(footage / "red then blue.mp4", *[(1, "yellow", scene) for scene in range(5)])
    colour_world.write_still(footage / "new.png", "red")
    jaxdet.build_index(footage, tmp_path / "uninterrupted")
    after = contents(tmp_path / "uninterrupted")

    break_command(["index", str(footage), "--out", str(index)], fault, point)
    left = contents(index)
    assert all(left.get(file) in (before.get(file), after.get(file)) for file in {*before, *after, *left})
    assert jaxdet.build_index(footage, index).problems == []
    assert contents(index) == after


@pytest.mark.parametrize(("fault", "point"), seeded("kill", 4, 60))
def test_a_first_index(index, footage, tmp_path, fault, point):
    break_command(["index", str(footage), "--out", str(tmp_path / "new")], fault, point)
    jaxdet.build_index(footage, tmp_path / "new")
    assert contents(tmp_path / "new") == contents(index)


@pytest.mark.parametrize(("fault", "point"), [*seeded("kill", 4, 30), *seeded("interrupt", 1, 30), ("full", 1000)])
def test_learn(index, tmp_path, fault, point):
    def models(index):
        return {name: concept.scorer.linear["image"].tolist() for name, concept in lessons.read_concepts(index).items()}

    first = colour_world.write_labels(tmp_path / "1.csv", "stills/red0.png,a,positive", "stills/blue0.png,b,positive")
    second = colour_world.write_labels(tmp_path / "2.csv", "stills/green0.png,b,positive", "stills/red1.png,c,positive")
    jaxdet.learn(index, first, method="paper")
    before = models(index)
    jaxdet.learn(uninterrupted := shutil.copytree(index, tmp_path / "uninterrupted"), second, method="paper")

    arguments = ["learn", str(index), "--labels", str(second), "--method", "paper"]
    break_command(arguments, fault, point)
    assert models(index) in (before, models(uninterrupted))
    assert lessons.read_sheets(index)[0][0].concept == "a"
    assert main(arguments) == 0
    assert (models(index), lessons.read_sheets(index)) == (models(uninterrupted), lessons.read_sheets(uninterrupted))

"""Kills, Ctrl-C and a full disk, at seeded points of a real `jaxdet adapt` process."""

import shutil
import signal
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from tiny_adaptation import tiny_clip

from jaxdet import open_video, write_boxes
from jaxdet.cli import main

STUDENT_STEPS = 60  # Enough for the student to be kept, so that its model is written too.

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")
KILLS = 7
# Faults strike just before the n-th thing that the process does to the output folder.
DRIVER = """
import os, resource, signal, sys
fault, when, out, copies = sys.argv[1], int(sys.argv[2]), sys.argv[-1], sys.argv[3]
del sys.argv[1:4]
seen = 0

def watch(event, arguments):
    global seen
    if event not in ("open", "os.mkdir", "os.rename", "shutil.rmtree") or not str(arguments[0]).startswith(out):
        return
    seen += 1
    if fault == "watch":
        os.system(f"cp -a '{out}' '{copies}/{seen}'")
    elif seen == when and fault == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    elif seen == when:
        signal.raise_signal(getattr(signal, fault))

sys.addaudithook(watch)
signal.signal(signal.SIGINT, signal.default_int_handler)
from jaxdet.cli import main
sys.exit(main())
"""


def outputs(out):
    """Each finished output by name. Reports differ in their timings, so only their wholeness counts."""
    found = {}
    for path in out.glob("[!.]*"):
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        found[path.name] = [(file.name, file.read_bytes()) for file in files]
    found["report.html"] = (out / "report.html").read_text().endswith("</html>")
    return found


class Trial(NamedTuple):
    arguments: list[str]
    earlier: object
    """A folder with another run's results and a file of the user's."""
    finished: dict
    moments: list
    """The folder as it was just before each step of writing."""

    def run(self, fault, when, out, copies=""):
        shutil.copytree(self.earlier, out)
        command = [sys.executable, "-c", DRIVER, fault, str(when), str(copies), *self.arguments, "--out", str(out)]
        return subprocess.run(command, capture_output=True, text=True)

    def assert_nothing_lost(self, out):
        old, now = outputs(self.earlier), outputs(out)
        assert now.keys() == old.keys()
        assert all(now[name] in (old[name], self.finished[name]) for name in now)
        assert now["detections"] == old["detections"] or now == self.finished

    def assert_running_again_finishes(self, out):
        assert main([*self.arguments, "--out", str(out)]) == 0
        assert outputs(out) == self.finished and not list(out.glob(".*"))


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    clip, earlier, copies = tiny_clip(folder), folder / "earlier", folder / "copies"
    for name, boxes in (("labels", clip.found), ("fewer", clip.found[2:])):
        write_boxes(folder / name, boxes, video=open_video(clip.path), format="ultralytics")
    command = ["adapt", str(clip.path), "--student-steps", str(STUDENT_STEPS), "--detections"]
    assert main([*command, str(folder / "fewer"), "--seed", "1", "--out", str(earlier)]) == 0
    (earlier / "notes.md").write_text("mine")
    copies.mkdir()
    trial = Trial([*command, str(folder / "labels")], earlier, {}, [])
    assert trial.run("watch", 0, folder / "whole", copies).returncode == 0
    assert (finished := outputs(folder / "whole"))["detections"] != outputs(earlier)["detections"]
    return trial._replace(finished=finished, moments=sorted(copies.iterdir(), key=lambda path: int(path.name)))


def test_at_no_step_of_writing_is_anything_lost_or_half_done(trial):
    assert len(trial.moments) > 50 and "model" in trial.finished
    for moment in trial.moments:
        trial.assert_nothing_lost(moment)


@pytest.mark.parametrize("part", range(KILLS))
def test_a_kill_loses_nothing_and_running_again_finishes(trial, tmp_path, part):
    # One from each stretch of the writing, without letting the many label files crowd out the rest.
    steps = [step for step, moment in enumerate(trial.moments, 1) if len(list(moment.glob(".*/*/*.txt"))) in (0, 9)]
    when = np.random.default_rng(part).choice(np.array_split([*steps, len(trial.moments)], KILLS)[part])
    assert trial.run("SIGKILL", when, out := tmp_path / "out").returncode == -signal.SIGKILL
    trial.assert_nothing_lost(out)
    trial.assert_running_again_finishes(out)


@pytest.mark.parametrize(("fault", "status", "message"), [("SIGINT", 130, "interrupted"), ("full", 1, "too large")])
def test_ctrl_c_and_a_full_disk_end_in_one_line_and_lose_nothing(trial, tmp_path, fault, status, message):
    result = trial.run(fault, len(trial.moments) - 20, out := tmp_path / "out")
    assert result.returncode == status and "Traceback" not in result.stderr
    assert message in result.stderr.splitlines()[-1] and not list(out.glob(".*"))
    trial.assert_nothing_lost(out)
    trial.assert_running_again_finishes(out)

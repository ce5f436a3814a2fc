"""Time and peak memory of whole commands, on synthetic input and on ten times as much.

    python benchmarks/commands.py [--only NAME...]

A cold run starts with an empty compilation cache, and a warm run is the next process. `again` is a second call in that
process, which is what the Python functions cost once their models are loaded and compiled.
"""

import os
import shutil
import subprocess
import sys
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tyro

from jaxdet import Detections, write_boxes
from jaxdet.media.encoding import write_video
from jaxdet.synthetic import street, weak_detections

# The kernel's own high-water mark, because `ru_maxrss` is inherited from the parent.
RUN = """
import shutil, sys, time
start = time.perf_counter()
from jaxdet.cli import main
def run(start):
    shutil.rmtree("out", ignore_errors=True)
    try:
        assert main() == 0
    except SystemExit as stop:
        assert not stop.code
    return time.perf_counter() - start
calls = int(sys.argv.pop(1))
first = run(start)
peak = next(int(line.split()[1]) / 1024 for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(first, peak, *(run(time.perf_counter()) for _ in range(calls - 1)))
"""
VGA, FULL_HD, ULTRA_HD, FPS = (640, 480), (1920, 1080), (3840, 2160), 25
ADAPT = "adapt footage/0.mp4 --detections boxes.txt --out out"
DETECT = "detect footage/0.mp4 --out out/boxes.csv"
# A command, and its small input: frames a file, their size, figures in view, and files.
CASES = {
    "help": ("--help", 1, VGA, 1, 1),
    "adapt": (ADAPT, 100, VGA, 6, 1),
    "adapt-crowd": (ADAPT, 30, FULL_HD, 100, 1),
    "adapt-4k": (ADAPT, 10, ULTRA_HD, 6, 1),
    "detect": (DETECT, 20, VGA, 6, 1),
    "detect-4k": (DETECT, 5, ULTRA_HD, 6, 1),
    "index": ("index footage --out out", 750, VGA, 6, 1),
    "index-files": ("index footage --out out", 10, VGA, 6, 10),
    "shots": ("shots footage/0.mp4 --out out/shots.csv", 50, FULL_HD, 6, 1),
    "render": ("render footage/0.mp4 boxes.txt --out out/drawn.mp4", 25, FULL_HD, 6, 1),
    "convert": ("convert boxes.txt --out out/boxes.json", 100, VGA, 100, 1),
}


def make_input(folder: Path, frames: int, size: tuple[int, int], walkers: int, files: int) -> None:
    """A scene of at most 100 frames, played to and fro."""
    scene = street(min(frames, 100), size, walkers)
    order = list(islice(cycle([*range(len(scene.frames)), *reversed(range(len(scene.frames)))]), frames))
    write_video(folder / "footage" / "0.mp4", zip(count(0, 1 / FPS), (scene.frames[at] for at in order)), FPS)
    for copy in range(1, files):
        shutil.copy(folder / "footage" / "0.mp4", folder / "footage" / f"{copy}.mp4")
    xyxy = scene.truth.xyxy.reshape(-1, walkers, 4)[order]
    frame, walker = np.indices(xyxy.shape[:2]).reshape(2, -1)
    truth = Detections.from_arrays(frame, xyxy, track_id=walker + 1)
    write_boxes(folder / "boxes.txt", weak_detections(scene._replace(truth=truth)))


def run(command: str, folder: Path, cache: Path, calls: int = 1) -> list[float]:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    arguments = [sys.executable, "-c", RUN, str(calls), *command.split()]
    printed = subprocess.check_output(arguments, cwd=folder, env=environment, text=True)
    return list(map(float, printed.splitlines()[-1].split()))


def main(only: tuple[str, ...] = tuple(CASES)) -> None:
    print("| | Cold | Warm | Again | 10× | Growth | Peak | Peak at 10× |\n|---" + "|---:" * 7 + "|")
    for name in only:
        command, frames, size, walkers, files = CASES[name]
        with TemporaryDirectory() as scratch:
            small, large, cache = (Path(scratch, part) for part in ("small", "large", "cache"))
            make_input(small, frames, size, walkers, files)
            make_input(large, frames * (1 if files > 1 else 10), size, walkers, files * (10 if files > 1 else 1))
            cold, _ = run(command, small, cache)
            warm, peak, again = run(command, small, cache, calls=2)
            tenfold, tenfold_peak = run(command, large, cache)
        times = " | ".join(f"{seconds:.1f} s" for seconds in (cold, warm, again, tenfold))
        print(f"| {name} | {times} | {tenfold / warm:.1f}× | {peak:,.0f} MiB | {tenfold_peak:,.0f} MiB |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

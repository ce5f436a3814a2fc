"""Time and peak memory of whole commands, on synthetic input and on ten times as much.

    python benchmarks/commands.py [--only NAME...]

A cold run starts with an empty compilation cache, and a warm run is the next process. `again` is a second call in that
process, which is what the Python functions cost once their models are loaded and compiled.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, get_args

import tyro
from inputs import file_name, write_box_files, write_footage, write_index

import jaxdet
from jaxdet.formats.options import Format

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
VGA, FULL_HD, ULTRA_HD = (640, 480), (1920, 1080), (3840, 2160)


class Case(NamedTuple):
    command: str
    write_input: Callable[[Path, int], None] | None = None
    small: int = 0
    """The size of the small input, in whatever `write_input` counts."""


def footage(size: tuple[int, int], walkers: int = 6) -> Callable[[Path, int], None]:
    return partial(write_footage, size=size, walkers=walkers)


def short_files(folder: Path, files: int) -> None:
    write_footage(folder, 10, VGA, files=files)


def learned_index(folder: Path, shots: int) -> None:
    write_index(folder, shots)
    jaxdet.learn(folder / "index", folder / "labels.csv")


def evaluating(format: Format) -> Case:
    command = f"evaluate {file_name('boxes', format)} {file_name('truth', format)}"
    return Case(command, partial(write_box_files, format=format), 100_000)


def converting(format: Format) -> Case:
    name = file_name("boxes", format)
    return Case(f"convert {name} --format {format} --out out/{name}", partial(write_box_files, format=format), 10_000)


ADAPT = "adapt footage/0.mp4 --detections boxes.txt --out out"
DETECT = "detect footage/0.mp4 --out out/boxes.csv"
CASES = {
    "help": Case("--help"),
    "demo": Case("demo --out out"),
    "adapt": Case(ADAPT, footage(VGA), 100),
    "adapt-crowd": Case(ADAPT, footage(FULL_HD, walkers=100), 30),
    "adapt-4k": Case(ADAPT, footage(ULTRA_HD), 10),
    "detect": Case(DETECT, footage(VGA), 20),
    "detect-4k": Case(DETECT, footage(ULTRA_HD), 5),
    "index": Case("index footage --out out", footage(VGA), 750),
    "index-files": Case("index footage --out out", short_files, 10),
    "learn": Case("learn index --labels labels.csv", write_index, 5000),
    "rank": Case("rank index --out out/ranks.csv", learned_index, 5000),
    "search": Case("search index dog", write_index, 5000),
    "shots": Case("shots footage/0.mp4 --out out/shots.csv", footage(FULL_HD), 50),
    "render": Case("render footage/0.mp4 boxes.txt --out out/drawn.mp4", footage(FULL_HD), 25),
    **{f"evaluate-{format}": evaluating(format) for format in ("mot", "coco")},
    **{f"convert-{format}": converting(format) for format in get_args(Format)},
}


def run(command: str, folder: Path, cache: Path, calls: int = 1) -> list[float]:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    arguments = [sys.executable, "-c", RUN, str(calls), *command.split()]
    printed = subprocess.check_output(arguments, cwd=folder, env=environment, text=True)
    return list(map(float, printed.splitlines()[-1].split()))


def measure(case: Case, scratch: Path) -> list[str]:
    def run_on(size: int, calls: int = 1) -> list[float]:
        if not (folder := scratch / str(size)).exists():
            folder.mkdir()
            if case.write_input:
                case.write_input(folder, size)
        return run(case.command, folder, scratch / "cache", calls)

    cold, _ = run_on(case.small)
    warm, peak, again = run_on(case.small, calls=2)
    times = [f"{seconds:.1f} s" for seconds in (cold, warm, again)]
    if not case.write_input:
        return [*times, "", "", f"{peak:,.0f} MiB", ""]
    large, large_peak = run_on(10 * case.small)
    return [*times, f"{large:.1f} s", f"{large / warm:.1f}×", f"{peak:,.0f} MiB", f"{large_peak:,.0f} MiB"]


def main(only: tuple[str, ...] = tuple(CASES)) -> None:
    print("| | Cold | Warm | Again | 10× | Growth | Peak | Peak at 10× |\n|---" + "|---:" * 7 + "|")
    for name in only:
        with TemporaryDirectory() as scratch:
            print(f"| {name} | {' | '.join(measure(CASES[name], Path(scratch)))} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

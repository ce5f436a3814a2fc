"""Time and peak memory of `jaxdet evaluate` on synthetic files: python benchmarks/file_sizes.py [--boxes N]"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import tyro
from file_races import BOXES_AN_OBJECT, OBJECTS, noisy_boxes

import jaxdet

# The kernel's own high-water mark, because `ru_maxrss` is inherited from the parent.
EVALUATE = """
import sys
from jaxdet.cli import main
assert main(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def main(boxes: tuple[int, ...] = (10_000, 1_000_000), suffixes: tuple[str, ...] = (".txt", ".json")) -> None:
    for count in boxes:
        records = noisy_boxes(count // (OBJECTS * BOXES_AN_OBJECT))
        for suffix in suffixes:
            with TemporaryDirectory() as folder:
                paths = [Path(folder, name + suffix) for name in ("detections", "truth")]
                for path, record in zip(paths, records, strict=True):
                    jaxdet.write_boxes(path, record)
                start = time.perf_counter()
                printed = subprocess.check_output([sys.executable, "-c", EVALUATE, "evaluate", *paths])
                seconds, size = time.perf_counter() - start, sum(path.stat().st_size for path in paths)
            peak = int(printed.split()[-1]) / 1024
            print(f"{count:>9,} boxes  {suffix:5} {size / 2**20:6.1f} MiB  {seconds:5.2f} s  {peak:5.0f} MiB at most")


if __name__ == "__main__":
    tyro.cli(main)

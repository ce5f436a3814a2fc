"""Time and memory of `learn`, `rank` and the search page on a synthetic index. Needs the text model and Chromium.

python benchmarks/search_times.py out/synthetic-index [--shots 656000 --concepts 60]
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import tyro
from inputs import write_index
from playwright.sync_api import sync_playwright

import jaxdet

JAXDET = [sys.executable, "-m", "jaxdet"]
TRIALS = 9


def peak_gigabytes(process: subprocess.Popen) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    assert process.args[3] == "serve" or status == 0
    return usage.ru_maxrss / 2**20


def time_command(*arguments: object) -> None:
    began = time.perf_counter()
    memory = peak_gigabytes(subprocess.Popen([*JAXDET, *map(str, arguments)], stdout=subprocess.DEVNULL))
    print(f"{arguments[0]}: {time.perf_counter() - began:.1f} s, {memory:.2f} GB", flush=True)


def time_page(url: str) -> None:
    """From the event to the new grid, by the browser's own clock. Thumbnails follow."""
    timed = """action => new Promise(done => {
        const began = performance.now();
        new MutationObserver(() => done(performance.now() - began)).observe(results, {childList: true});
        document.querySelector(action).click();
    })"""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url, wait_until="networkidle")
        for title, button in (("typed query", ".primary"), ("mark", "#results [data-mark=''] .positive")):
            times = []
            for trial in range(TRIALS):
                page.fill("[name=words]", f"a dog on a beach at {trial} in the morning")
                time.sleep(0.5)
                times.append(page.evaluate(timed, button))
            print(f"{title}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)


def time_function(index: Path) -> None:
    times = []
    for trial in range(1 + TRIALS):
        began = time.perf_counter()
        jaxdet.search(index, f"a dog on a beach at {trial} in the morning")
        times.append(time.perf_counter() - began)
    print(f"jaxdet.search: first {times[0]:.1f} s, then a median of {1e3 * statistics.median(times[1:]):.0f} ms")


def main(
    folder: Path,
    /,
    shots: int = 10_000,
    concepts: int = 10,
    only: tuple[str, ...] = ("learn", "rank", "search", "serve", "function"),
) -> None:
    """Print one line for each figure.

    Args:
        folder: For the index, which later runs use again. It takes 6 kB a shot.
        shots: The size of the index.
        concepts: How many to learn.
        only: The commands to time.
    """
    folder /= str(shots)
    index, labels = folder / "index", folder / "labels.csv"
    if not labels.exists():
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_index, folder, shots, concepts).result()
    options = {
        "learn": ["--labels", labels],
        "rank": ["--out", folder / "ranks.csv", "--top", 2000],
        "search": ["a dog"],
    }
    for command in (command for command in options if command in only):
        time_command(command, index, *options[command])
    if "serve" in only:
        server = subprocess.Popen([*JAXDET, "serve", str(index), "--port", "0"], stdout=subprocess.PIPE, text=True)
        try:
            time_page(re.findall(r"http\S+", server.stdout.readline())[0])
        finally:
            server.terminate()
        print(f"serve: {peak_gigabytes(server):.2f} GB")
    if "function" in only:
        time_function(index)


if __name__ == "__main__":
    tyro.cli(main)

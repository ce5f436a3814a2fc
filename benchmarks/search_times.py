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
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import tyro
from playwright.sync_api import sync_playwright

from jaxdet.formats.spreadsheet import write_csv
from jaxdet.index import features
from jaxdet.index.queries import Vocabulary
from jaxdet.jobs.index_models import choose_settings, load_embedder
from jaxdet.store.lessons import write_vocabulary
from jaxdet.store.writer import writing
from jaxdet.synthetic import street

JAXDET = [sys.executable, "-m", "jaxdet"]
SHOTS_A_VIDEO, CLASSES, POSITIVES, TRIALS = 50, 80, 1750, 9
WIDTHS = {features.IMAGE: 768, features.REGIONS: 4 * 768, features.BOXES: 2048, features.CLASSES: CLASSES}


def write_index(index: Path, shots: int, concepts: int) -> Iterator[tuple]:
    """Noise, with a pattern added to each concept's shots. Yields their labels. The paper's columns are left out."""
    rng, settings = np.random.default_rng(0), choose_settings(None, None, None, None)
    patterns = {column: rng.integers(-8, 9, (concepts, width), np.int8) for column, width in WIDTHS.items()}
    noise = rng.integers(-60, 61, 2**22, np.int8)
    thumbnail = iio.imwrite("<bytes>", street(1, (384, 216)).frames[0], extension=".jpg")
    boxes = np.uint8([60, 60, 160, 200])
    fixed = {features.CLASS_BOXES: np.tile(boxes, CLASSES), features.REGION_BOXES: np.tile(boxes, 4)}
    fixed[features.COUNTS] = np.ones(CLASSES, np.uint8)
    with writing(index, index, settings) as writer:
        write_vocabulary(
            index, Vocabulary.of([f"thing {number}" for number in range(CLASSES)], load_embedder(settings))
        )
        for shot, concept in enumerate(rng.integers(max(shots // POSITIVES, 4 * concepts), size=shots)):
            file, start = f"video{shot // SHOTS_A_VIDEO}.mp4", 3.0 * (shot % SHOTS_A_VIDEO)
            row = {
                column: noise[at : at + width]
                for (column, width), at in zip(WIDTHS.items(), rng.integers(len(noise) - 4096, size=4), strict=True)
            }
            if concept < concepts:
                row = {column: values + patterns[column][concept] for column, values in row.items()}
                yield file, f"concept {concept}", "positive", start, start + 3
            place = {"file": file, "video": file, "start": start, "end": start + 3, "keyframe": start + 1}
            writer.add(place | {"thumbnail": thumbnail, "size": 0, "modified": 0}, row | fixed)
            if (shot + 1) % SHOTS_A_VIDEO == 0 or shot + 1 == shots:
                writer.keep()


def write_inputs(index: Path, labels: Path, shots: int, concepts: int) -> None:
    write_csv(labels, ("file", "concept", "label", "start", "end"), write_index(index, shots, concepts))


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


def main(
    folder: Path,
    /,
    shots: int = 10_000,
    concepts: int = 10,
    only: tuple[str, ...] = ("learn", "rank", "search", "serve"),
) -> None:
    """Print one line for each figure.

    Args:
        folder: For the index, which later runs use again. It takes 6 kB a shot.
        shots: The size of the index.
        concepts: How many to learn.
        only: The commands to time.
    """
    index, labels = folder / f"index-{shots}", folder / f"labels-{shots}.csv"
    if not labels.exists():
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write_inputs, index, labels, shots, concepts).result()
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


if __name__ == "__main__":
    tyro.cli(main)

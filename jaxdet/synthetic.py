"""A generated street scene and a simulated weak detector, for the demo and for tests. Nothing here is real."""

from typing import NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw

from jaxdet.boxes import Detections


class Scene(NamedTuple):
    frames: UInt8[np.ndarray, "frames height width 3"]
    truth: Detections


def street(
    frame_count: int = 120, size: tuple[int, int] = (480, 272), walkers: int = 6, standing: int = 0, seed: int = 0
) -> Scene:
    """Figures that walk to and fro before a fixed camera, larger as they are nearer. The first `standing` do not."""
    rng = np.random.default_rng(seed)
    width, height = size
    backdrop = _backdrop(size, rng)
    feet = np.linspace(0.55, 0.97, walkers) * height
    tall = 0.5 * feet - 0.1 * height
    start, pace = rng.uniform(0, 2, walkers), rng.uniform(0.02, 0.04, walkers) * tall / width
    pace[:standing] = 0
    clothes = rng.integers(10, 200, (walkers, 2, 3))
    frames, boxes = [], []
    for frame in range(frame_count):
        picture = backdrop.copy()
        across = width * (0.06 + 0.88 * np.abs((start + pace * frame) % 2 - 1))
        xyxy = np.stack([across - 0.2 * tall, feet - tall, across + 0.2 * tall, feet], 1)
        for box, colours, stride in zip(xyxy, clothes, np.sin(start * 9 + 0.45 * frame * (pace > 0)), strict=True):
            _draw_walker(ImageDraw.Draw(picture), box, colours, stride)
        frames.append((np.asarray(picture) + rng.integers(-4, 5, (height, width, 1))).clip(0, 255).astype(np.uint8))
        boxes.append(xyxy)
    times, walker = np.indices((frame_count, walkers)).reshape(2, -1)
    return Scene(np.stack(frames), Detections.from_arrays(times, boxes, track_id=walker + 1))


def weak_detections(scene: Scene, missed: float = 0.25, false_alarms: float = 0.4, seed: int = 0) -> Detections:
    """Boxes as a poor detector gives them: loose, with runs of misses and with false alarms at middling scores."""
    rng = np.random.default_rng(seed)
    truth = scene.truth
    # A detector that loses an object loses it for several frames.
    spell = truth.frame // 6 * (truth.track_id.max() + 1) + truth.track_id
    seen = truth[rng.random(spell.max() + 1)[spell] >= missed]
    sides = np.tile(seen.xyxy[:, 2:] - seen.xyxy[:, :2], 2)
    hits = Detections.from_arrays(
        seen.frame, seen.xyxy + rng.normal(0, 0.06, sides.shape) * sides, rng.beta(5, 2.5, len(seen))
    )
    models = truth[rng.integers(len(truth), size=int(false_alarms * len(truth)))]
    sides = models.xyxy[:, 2:] - models.xyxy[:, :2]
    corner = rng.random(sides.shape) * (scene.frames.shape[2:0:-1] - sides)
    alarms = Detections.from_arrays(models.frame, np.hstack([corner, corner + sides]), rng.beta(3, 3.5, len(models)))
    both = Detections.concatenate([hits, alarms])
    return both[np.argsort(both.frame, kind="stable")]


def _backdrop(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    width, height = size
    picture = Image.fromarray(rng.integers(135, 165, (9, 16, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture)
    for left in np.arange(8) * width / 8:
        roof = rng.uniform(0.02, 0.15) * height
        draw.rectangle((left, roof, left + width / 8, 0.45 * height), tuple(rng.integers(120, 230, 3)))
        for x, y in np.ndindex(2, 2):
            corner = (left + (0.2 + 0.4 * x) * width / 8, roof + (0.04 + 0.13 * y) * height)
            draw.rectangle((*corner, corner[0] + width / 40, corner[1] + 0.08 * height), (70, 90, 115))
    for x, y in rng.uniform((0, 0.5), (1, 0.95), (5, 2)) * size:
        draw.line((x, y, x, y - 0.2 * height), (60, 60, 60), 3)
        draw.ellipse((x - 5, y - 0.2 * height - 5, x + 5, y - 0.2 * height + 5), (240, 220, 120))
    return picture


def _draw_walker(draw: ImageDraw.ImageDraw, xyxy: np.ndarray, colours: np.ndarray, stride: float) -> None:
    left, top, right, bottom = xyxy
    x, tall = (left + right) / 2, bottom - top
    coat, trousers = map(tuple, colours)
    for side in (-1, 1):
        swing = side * (0.05 + 0.1 * abs(stride)) * tall
        draw.line((x, top + 0.52 * tall, x + swing, bottom), trousers, max(1, round(0.1 * tall)))
        draw.line((x, top + 0.2 * tall, x + side * 0.17 * tall, top + 0.5 * tall), coat, max(1, round(0.06 * tall)))
    draw.rectangle((x - 0.1 * tall, top + 0.17 * tall, x + 0.1 * tall, top + 0.56 * tall), coat)
    draw.ellipse((x - 0.07 * tall, top, x + 0.07 * tall, top + 0.17 * tall), (215, 165, 135))

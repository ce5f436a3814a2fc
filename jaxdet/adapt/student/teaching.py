"""Teaching a student from boxes that are believed, on windows cut around them."""

from functools import partial

import jax
import numpy as np
from jaxtyping import Bool

from jaxdet.adapt.camera import median_background, shows
from jaxdet.adapt.crops import Footage, Pixels, cut_crops
from jaxdet.adapt.linking import centre
from jaxdet.adapt.outcome import Log
from jaxdet.adapt.student.detector import Pyramid, Student
from jaxdet.adapt.student.network import OBJECT_SIZE, Network
from jaxdet.adapt.student.training import Windows, init_student, student_step
from jaxdet.boxes import ABSENT, Detections, area, group_rows
from jaxdet.hardware import shardings
from jaxdet.progress import track

SIDE = 96
_SLACK = 16  # Windows are stored this much larger, and each use shifts them.
_WINDOWS = 3072
_MOST_FRAMES = 400
_BOXES_A_WINDOW = 24
BATCH = 16
_NEAR_SHARE = 0.75
_LOG_EVERY = 100

_compiled_init = jax.jit(init_student, static_argnames="network")
_compiled_step = jax.jit(student_step, static_argnames="network", donate_argnames="state")


def teach(
    footage: Footage,
    lessons: Detections,
    sure: Bool[np.ndarray, " boxes"],
    steps: int,
    rng: np.random.Generator,
    log: Log,
) -> Student:
    """In the frames of `lessons`, those that are `sure` are objects, the others unknown, and all else background."""
    class_ids = np.unique(lessons.class_id[sure])
    pyramid = Pyramid.for_boxes(lessons.xyxy[sure], footage.size)
    background = median_background(footage, pyramid.size)
    usable = np.isin(lessons.class_id, class_ids)
    stretched = Detections.from_arrays(
        lessons.frame,
        lessons.xyxy * np.tile(np.divide(pyramid.size, footage.size), 2),
        sure,
        np.searchsorted(class_ids, lessons.class_id),
    )[usable]
    count = min(_WINDOWS, steps * BATCH)
    bank = _cut_windows(footage, stretched, _plan_windows(stretched, pyramid, count, rng), pyramid, background)

    network, key = Network(len(class_ids)), jax.random.key(rng.integers(2**31))
    split, whole = shardings(BATCH)
    state = jax.device_put(_compiled_init(network, key), whole)
    for step in track(range(1, steps + 1), "Teaching the student"):
        state, metrics = _compiled_step(state, jax.device_put(_draw_batch(bank, rng), split), key, network, steps)
        if step % _LOG_EVERY == 0:
            log({"stage": "student", "step": step, **{name: float(value) for name, value in metrics.items()}})
    names = {key: name for key, name in lessons.class_names.items() if key in class_ids}
    return Student(network, jax.device_get(state.params), pyramid, background, tuple(class_ids.tolist()), names)


def _plan_windows(lessons: Detections, pyramid: Pyramid, count: int, rng: np.random.Generator) -> Detections:
    """Most windows show an object at about the network's size. The others lie anywhere, at any level."""
    objects = lessons[lessons.score > 0]
    _, of_class, class_sizes = np.unique(objects.class_id, return_inverse=True, return_counts=True)
    # Rare classes are shown more than their share.
    chance = class_sizes[of_class] ** -0.5
    # Cutting from every frame of a long video would add time and little variety.
    frames = objects.frame[rng.choice(len(objects), _MOST_FRAMES, p=chance / chance.sum())]
    chance *= np.isin(objects.frame, frames)
    models = objects[rng.choice(len(objects), count, p=chance / chance.sum())]
    near = rng.random((count, 1)) < _NEAR_SHARE
    fitting = np.sqrt(area(models.xyxy))[:, None] / OBJECT_SIZE * 2 ** rng.uniform(-0.8, 0.8, (count, 1))
    anyhow = 2 ** (pyramid.levels * rng.random((count, 1)) ** 2 - 0.3)
    sides = (SIDE + _SLACK) * np.where(near, fitting, anyhow) * np.exp(rng.normal(0, 0.07, (count, 2)))
    beside = centre(models.xyxy) + rng.uniform(-0.2, 0.2, (count, 2)) * sides
    middle = np.where(near, beside, rng.random((count, 2)) * pyramid.size)
    return Detections.from_arrays(models.frame, np.hstack([middle - sides / 2, middle + sides / 2]))


def _cut_windows(
    footage: Footage, lessons: Detections, plan: Detections, pyramid: Pyramid, background: Pixels | None
) -> Windows:
    side, count = SIDE + _SLACK, len(plan)
    pixels = np.zeros((count, side, side, 3), np.uint8)
    empty = pixels if background is None else np.zeros_like(pixels)
    xyxy = np.zeros((count, _BOXES_A_WINDOW, 4), np.float32)
    label, sure = np.full(xyxy.shape[:2], ABSENT, np.int32), np.zeros(xyxy.shape[:2], bool)
    planned, taught = dict(group_rows(plan.frame)), dict(group_rows(lessons.frame))
    pictures = track(footage.read(np.array(list(planned)), pyramid.size), "Cutting windows", len(planned))
    for (frame, rows), picture in zip(planned.items(), pictures, strict=True):
        cut = partial(cut_crops, xyxy=plan.xyxy[rows], shape=(side, side), margin=0)
        pixels[rows] = cut(picture)
        empty[rows] = cut(background) if background is not None and shows(picture, background) else pixels[rows]
        boxes = lessons[taught[frame]]
        for row, window in zip(rows, plan.xyxy[rows], strict=True):
            inside = (boxes.xyxy - np.tile(window[:2], 2)) * np.tile(side / (window[2:] - window[:2]), 2)
            fits = np.abs(np.log2(area(inside) / OBJECT_SIZE**2 + 1e-9)) < 2.4
            away = np.abs(centre(inside) - side / 2).max(1) + side * ~fits
            nearest = np.argsort(away)[:_BOXES_A_WINDOW]
            slots = row, slice(len(nearest))
            xyxy[slots], label[slots], sure[slots] = inside[nearest], boxes.class_id[nearest], boxes.score[nearest] > 0
    return Windows(pixels, empty, xyxy, label, sure)  # type: ignore[arg-type]


def _draw_batch(bank: Windows, rng: np.random.Generator) -> Windows:
    """Windows at random, each shifted, and half of them mirrored."""
    rows = rng.integers(len(bank.pixels), size=BATCH)
    shifts = rng.integers(_SLACK + 1, size=(BATCH, 2))
    pixels, background = (
        np.stack([stored[row, y : y + SIDE, x : x + SIDE] for row, (x, y) in zip(rows, shifts, strict=True)])
        for stored in (bank.pixels, bank.background)
    )
    xyxy, mirrored = bank.xyxy[rows] - np.tile(shifts, 2)[:, None].astype(np.float32), slice(BATCH // 2)
    pixels[mirrored], background[mirrored] = pixels[mirrored, :, ::-1], background[mirrored, :, ::-1]
    xyxy[mirrored, :, ::2] = SIDE - xyxy[mirrored, :, 2::-2]
    return Windows(pixels, background, xyxy, bank.label[rows], bank.sure[rows])  # type: ignore[arg-type]

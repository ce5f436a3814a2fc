"""A synthetic clip and settings with which `adapt` runs every stage in about a second."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from jaxdet import Detections
from jaxdet.adapt.settings import AdaptSettings, PaperSettings
from jaxdet.jobs.adapt import adapt_video
from jaxdet.media.encoding import write_video
from jaxdet.synthetic import street, weak_detections

FRAMES, SIZE, STUDENT_STEPS = 40, (160, 96), 4
adapt_quickly = partial(
    adapt_video, settings=AdaptSettings(student_steps=STUDENT_STEPS), paper=PaperSettings(features="hog")
)


class Clip(NamedTuple):
    path: Path
    found: Detections
    truth: Detections


def tiny_clip(folder):
    scene = street(FRAMES, SIZE, walkers=3)
    write_video(folder / "clip.mp4", ((index / 25, rgb) for index, rgb in enumerate(scene.frames)), 25)
    return Clip(folder / "clip.mp4", weak_detections(scene), scene.truth)

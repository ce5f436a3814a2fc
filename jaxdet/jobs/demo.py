"""The real pipeline on a generated clip."""

from pathlib import Path

import imageio.v3 as iio

from jaxdet.files import atomic_path
from jaxdet.formats import write_boxes
from jaxdet.jobs.adapt import AdaptResult, adapt_video
from jaxdet.synthetic import street, weak_detections


def demo(out: Path | str = "demo", seed: int = 0) -> AdaptResult:
    """Generate a clip and a weak detector's boxes in `out`, and adapt them. Nothing is downloaded."""
    out = Path(out)
    clip, boxes, truth = out / "synthetic.mp4", out / "synthetic-detections.txt", out / "synthetic-truth.txt"
    scene = street(seed=seed)
    with atomic_path(clip) as scratch:
        iio.imwrite(scratch, scene.frames, plugin="pyav", codec="libx264", fps=25)
    write_boxes(boxes, weak_detections(scene, seed=seed))
    write_boxes(truth, scene.truth)
    return adapt_video(clip, out / "adapted", boxes, truth=truth, seed=seed, command=f"jaxdet demo --seed {seed}")

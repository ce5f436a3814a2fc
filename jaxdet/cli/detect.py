from collections import Counter
from pathlib import Path

from tyro.conf import Positional

import jaxdet
from jaxdet.cli.output import say
from jaxdet.models import DETR, Precision


def run(
    video: Positional[Path],
    out: Path,
    classes: tuple[str, ...] = (),
    threshold: float = 0.5,
    model: str = DETR,
    stride: int = 1,
    tiles: int = 1,
    precision: Precision | None = None,
    rotation: int | None = None,
) -> None:
    """Find objects in a video.

    Args:
        video: A video file or a folder of frames.
        out: The file to write: .txt is MOTChallenge, .json is COCO, .csv is a table.
        classes: Names of the classes to find. By default, all that the detector knows.
        threshold: The lowest score to keep.
        model: A name on the Hugging Face Hub, a folder with such a model, or the --out of `jaxdet adapt`.
        stride: Look at one frame in this many.
        tiles: Also look at this many enlarged parts a side of each frame, for small objects.
        precision: The number type. By default, the fastest on this hardware.
        rotation: Degrees to turn the stored picture anticlockwise, in place of the file's rotation tag.
    """
    found = jaxdet.detect(
        video,
        out,
        classes=classes,
        threshold=threshold,
        model=model,
        stride=stride,
        tiles=tiles,
        precision=precision,
        rotation=rotation,
    )
    counts = ", ".join(
        f"{found.class_names.get(key, 'object')} {count}" for key, count in Counter(found.class_id).most_common()
    )
    say(f"Wrote {len(found)} boxes to {out}" + (f": {counts}" if counts else ""))

"""Stills, read as OpenCV reads them, and folders of them that stand for a video."""

import configparser
import logging
import math
import re
from collections import Counter
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from jaxtyping import UInt8
from PIL.Image import DecompressionBombError

from jaxdet.errors import JaxdetError
from jaxdet.files import natural_key, visible_files
from jaxdet.limits import MAX_FRAME_PIXELS, check_frame_size

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif"})
# For each EXIF value: whether to mirror, then how many quarter turns anticlockwise.
_ORIENTATIONS = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}
Rgb = UInt8[np.ndarray, "height width 3"]

log = logging.getLogger(__name__)


def read_image(path: Path | str) -> Rgb:
    """A still as 8-bit RGB, turned upright by its EXIF orientation."""
    path = Path(path)
    # An open file, because imageio would fetch a name that looks like a URL.
    with path.open("rb") as file:
        try:
            with iio.imopen(file, "r", plugin="pillow") as image:
                stored = image.properties(index=0)
                check_frame_size(path, stored.shape[1], stored.shape[0])
                pixels = image.read(index=0, mode="RGB" if stored.dtype.itemsize == 1 else None)  # type: ignore[call-arg]
                orientation = image.metadata(index=0, exclude_applied=False).get("Orientation", 1)
        except (OSError, ValueError, SyntaxError, TypeError, DecompressionBombError) as error:
            if isinstance(error.__cause__, DecompressionBombError):
                raise JaxdetError(f"{path}: past the limit of {MAX_FRAME_PIXELS:,} pixels") from error
            raise JaxdetError(f"{path}: cannot read this image: it is damaged, or of an unknown kind") from error
    if pixels.ndim == 2:
        # Pillow's own conversion clips 16-bit grey to white.
        pixels = np.repeat((pixels.astype(np.int64) >> 8).clip(0, 255).astype(np.uint8)[..., None], 3, axis=2)
    # imageio's `rotate` mirrors grey images along the wrong axis.
    mirrored, turns = _ORIENTATIONS.get(orientation, (False, 0))
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirrored else pixels, turns))


def read_sequence_info(folder: Path) -> dict[str, str]:
    """The lower-cased keys of the `seqinfo.ini` that describes a MOTChallenge sequence or its folder of frames."""
    for path in (folder / "seqinfo.ini", folder.absolute().parent / "seqinfo.ini"):
        if path.is_file():
            parser = configparser.ConfigParser(interpolation=None, strict=False)
            try:
                parser.read(path, encoding="utf-8-sig")
            except (configparser.Error, UnicodeError) as error:
                raise JaxdetError(f"{path}: not an INI file in UTF-8") from error
            return {key: value for section in parser.values() for key, value in section.items()}
    return {}


def sequence_rate(path: Path, info: dict[str, str]) -> float | None:
    if "framerate" not in info:
        return None
    try:
        rate = float(info["framerate"].replace(",", "."))
    except ValueError:
        rate = math.nan
    if not 0 < rate < math.inf:
        raise JaxdetError(f"{path}: the frameRate of seqinfo.ini is {info['framerate']!r}, not a number above 0")
    return rate


def list_frames(folder: Path) -> list[Path]:
    """A folder's images in natural order, without strays such as `preview.png` among numbered frames."""
    images = sorted(visible_files(folder, IMAGE_SUFFIXES), key=natural_key)
    if not images:
        raise JaxdetError(f"{folder}: no images in this folder")
    patterns = [re.sub(r"\d+", "#", image.stem) for image in images]
    counts = Counter(patterns)
    commonest = max(counts.values())
    if commonest <= len(images) / 2:
        return images
    is_frame = [counts[pattern] > commonest / 10 and counts[pattern] > 1 or commonest == 1 for pattern in patterns]
    frames = [image for image, keep in zip(images, is_frame, strict=True) if keep]
    if len(frames) < len(images):
        stray = images[is_frame.index(False)].name
        log.warning(
            "%s: left out %d images not named like the frames, such as %s", folder, is_frame.count(False), stray
        )
    _warn_of_gaps(folder, frames)
    return frames


def _warn_of_gaps(folder: Path, frames: list[Path]) -> None:
    numbers = [int(found[-1]) for frame in frames if (found := re.findall(r"\d+", frame.stem))]
    steps = [after - before for before, after in zip(numbers, numbers[1:], strict=False)]
    if len(numbers) == len(frames) and 1 in steps and max(steps) > 1:
        before = frames[steps.index(max(steps))].name
        log.warning("%s: the numbers skip after %s; frames are counted by position", folder, before)

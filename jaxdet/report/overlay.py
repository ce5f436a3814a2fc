"""Drawing boxes and their labels on frames."""

from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxdet.boxes import ABSENT, Detections
from jaxdet.media.images import Rgb

Colour = tuple[int, int, int]
_COLOURS: tuple[Colour, ...] = (
    (46, 224, 122),
    (255, 196, 0),
    (77, 178, 255),
    (255, 112, 133),
    (200, 150, 255),
    (38, 226, 226),
    (255, 150, 64),
    (196, 232, 70),
)
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)
_LONGEST_LABEL = 60


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    # Matplotlib's font covers most alphabets. Importing it would take longer than a short render.
    package = find_spec("matplotlib")
    assert package and package.origin
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", size)


@lru_cache(4096)
def _word(text: str, size: int, colour: Colour, ground: Colour) -> np.ndarray:
    text = "".join(letter if letter.isprintable() else "?" for letter in text[:_LONGEST_LABEL])
    image = Image.new("RGB", (int(_font(size).getlength(text)) + size // 2, size + size // 3), ground)
    ImageDraw.Draw(image).text((size // 4, 0), text, colour, _font(size))
    return np.asarray(image)


def _write(rgb: Rgb, words: list[str], left: int, bottom: int, size: int, colour: Colour, ground: Colour) -> None:
    """Word by word, because words repeat from frame to frame where whole labels do not."""
    label = np.hstack([_word(word, size, colour, ground) for word in words])[: rgb.shape[0], : rgb.shape[1]]
    top = min(max(bottom - label.shape[0], 0), rgb.shape[0] - label.shape[0])
    left = min(left, rgb.shape[1] - label.shape[1])
    rgb[top : top + label.shape[0], left : left + label.shape[1]] = label


def draw(rgb: Rgb, boxes: Detections, scored: bool, caption: list[str]) -> Rgb:
    """A copy with each box in the colour of its track, else of its class. The best scores end up on top."""
    rgb, (height, width) = rgb.copy(), rgb.shape[:2]
    size, line = max(9, round(min(width, height) / 48)), max(2, round(min(width, height) / 300))
    corners = boxes.xyxy.round().clip(0, [width, height, width, height]).astype(int).tolist()
    labels = []
    for row in np.argsort(boxes.score, kind="stable"):
        (left, top, right, bottom), class_id, track_id = corners[row], int(boxes.class_id[row]), boxes.track_id[row]
        colour = _COLOURS[(max(class_id, 0) if track_id == ABSENT else track_id) % len(_COLOURS)]
        rgb[top:bottom, left : left + line] = rgb[top:bottom, max(right - line, 0) : right] = colour
        rgb[top : top + line, left:right] = rgb[max(bottom - line, 0) : bottom, left:right] = colour
        words = [boxes.class_names.get(class_id, f"class {class_id}")] * (class_id != ABSENT)
        words += [f"{boxes.score[row]:.2f}"] * scored + [f"#{track_id}"] * int(track_id != ABSENT)
        labels += [(words, left, top, colour)] if words else []
    for words, left, top, colour in labels:
        _write(rgb, words, left, top, size, _BLACK, colour)
    _write(rgb, caption, 0, height, size, _WHITE, _BLACK)
    return rgb

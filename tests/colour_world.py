"""Synthetic footage of coloured discs, and stand-ins for the models that know nothing but those colours."""

import numpy as np
from PIL import Image, ImageDraw

from jaxdet.index import features, objects
from jaxdet.jobs import index, scanning
from jaxdet.media.encoding import write_video

COLOURS = {"red": (220, 30, 30), "green": (30, 200, 40), "blue": (30, 50, 220), "yellow": (235, 225, 30)}
FPS, WIDTH = 10, 16


def picture(colour=None, scene=0, discs=1, size=(96, 64)):
    """Discs of one colour before a grey pattern."""
    grey = np.random.default_rng(scene).integers(60, 190, (6, 8), np.uint8)
    image = Image.fromarray(grey).resize(size, Image.Resampling.BICUBIC).convert("RGB")
    for disc in range(discs if colour else 0):
        left = size[0] * (0.1 + 0.3 * disc)
        ImageDraw.Draw(image).ellipse((left, 0.4 * size[1], left + 0.2 * size[0], 0.7 * size[1]), COLOURS[colour])
    return np.asarray(image)


def write_still(path, *arguments, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture(*arguments, **settings)).save(path)
    return path


def write_film(path, *parts):
    """Each part is (seconds, colour, scene). A new scene is a cut."""
    frames = [frame for seconds, *rest in parts for frame in [picture(*rest)] * round(FPS * seconds)]
    write_video(path, ((number / FPS, frame) for number, frame in enumerate(frames)), FPS)
    return path


def write_archive(folder):
    for number in range(16):
        colour = list(COLOURS)[number % 4]
        write_still(folder / f"stills/{colour}{number // 4}.png", colour, number, discs=1 + number // 12)
    write_film(folder / "red then blue.mp4", (2, "red", 20), (2, None, 21), (2, "blue", 22))
    write_film(folder / "blue then red.mp4", (2, "blue", 23), (2, "red", 24))
    return folder


class Describer:
    classes = ["disc", "traffic light"]

    def __call__(self, pictures):
        return map(self.describe, pictures)

    def describe(self, rgb):
        masks = [np.abs(rgb - np.array(colour)).max(2) < 50 for colour in COLOURS.values()]
        scene = np.asarray(Image.fromarray(rgb[..., 1]).resize((4, 3), Image.Resampling.BOX)).ravel() - 125.0
        vector = features.encode_directions(np.r_[[mask.mean() > 0.01 for mask in masks], scene / 150])
        lefts = np.flatnonzero(np.diff(np.any(masks, (0, 1)).astype(int)) > 0) / rgb.shape[1]
        xyxy = np.array([[0, 0, 1, 1], *([left, 0.4, min(left + 0.2, 1), 0.7] for left in lefts)])
        scores = np.array([[0.01, 0.01]] + [[0.99, 0.0]] * len(lefts))
        return (
            dict.fromkeys([features.IMAGE, *features.POOLED], vector)
            | objects.summarise(xyxy, scores, np.full(4, -1))
            | {features.REGIONS: np.tile(vector, 4)}
        )


def embed(texts):
    noise = [np.random.default_rng(list(text.encode())).normal(0, 0.05, WIDTH - 4) for text in texts]
    return features.unit(np.c_[[[colour in text for colour in COLOURS] for text in texts], noise])


def install(patch=setattr):
    for module in (index, scanning):
        patch(module, "load_describer", lambda settings: Describer())
    patch(index, "new_embedder", lambda settings: embed)
    patch(scanning, "load_embedder", lambda settings: embed)


def write_labels(path, *rows, header="file,concept,label"):
    path.write_text("\n".join([header, *rows]) + "\n")
    return path

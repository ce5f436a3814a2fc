"""Turning words and example images into scorers."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdet.boxes import area
from jaxdet.index import features
from jaxdet.index.features import CLASSES, IMAGE, REGIONS, unit
from jaxdet.index.scoring import RIVALS, RIVALS_A_SCORE, Scorer

Embedder = Callable[[Sequence[str]], Float[np.ndarray, "texts width"]]

_CLASS_WORTH = 0.06  # What a certain detection adds to a cosine: about three standard deviations.
_RELATED, _SYNONYM = 0.5, 0.8  # Cosines between a query and a class name, such as van and bus, or bike and bicycle.
_FILLS_THE_FRAME = 0.25
# With the class names, these tell what all texts have in common, also when a detector has a single class.
_EVERYDAY = ["house", "tree", "water", "street", "room", "food", "animal", "people", "machine", "sky", "sport", "night"]


class Vocabulary(NamedTuple):
    classes: list[str]
    vectors: Float[np.ndarray, "words width"] | None
    """Of the classes and then of some other words. None if the backbone knows no words."""

    @classmethod
    def of(cls, classes: list[str], embed: Embedder | None) -> "Vocabulary":
        return cls(classes, embed([*map(split_name, classes), *_EVERYDAY]) if embed else None)


def split_name(name: str) -> str:
    """`ApplyEyeMakeup` and `apply_eye_makeup` become `apply eye makeup`, and `TVMonitor` becomes `tv monitor`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|_", " ", name)
    return " ".join(spaced.lower().split())


def words_scorer(texts: Sequence[str], embed: Embedder, vocabulary: Vocabulary) -> Scorer:
    """Words match the image and its regions, and the detector's class if they mean one."""
    assert vocabulary.vectors is not None
    # Some pictures match any text at all. Taking away the mean text takes that away.
    common = vocabulary.vectors.mean(0)
    direction = embed([split_name(text) for text in texts]) - common
    likeness = unit(direction) @ unit(vocabulary.vectors[: len(vocabulary.classes)] - common).T
    meant = ((likeness - _RELATED) / (_SYNONYM - _RELATED)).clip(0, 1) * (likeness == likeness.max(1, keepdims=True))
    match = {IMAGE: direction, REGIONS: direction, CLASSES: _CLASS_WORTH * meant}
    return Scorer(np.zeros(len(texts), np.float32), {}, match)


def rivals_scorer(names: Scorer, wanted: Sequence[int]) -> Scorer:
    """For each wanted name, minus the best match of the names most like it: a violin is partly not being a cello."""
    directions = names.match[IMAGE]
    likeness = unit(directions[list(wanted)]) @ unit(directions).T
    rivals = []
    for own, nearest in zip(wanted, np.argsort(-likeness, kind="stable"), strict=True):
        rivals.append(np.resize(directions[nearest[nearest != own]], RIVALS_A_SCORE * directions.shape[1]))
    return Scorer(np.zeros(len(rivals), np.float32), {}, {RIVALS: np.array(rivals)})


def example_scorer(example: Mapping[str, np.ndarray], typical: Float[np.ndarray, " width"]) -> Scorer:
    """An example matches by what sets it apart from the `typical` shot, and by the class of its main object."""
    direction = unit(example[IMAGE].reshape(1, -1)) - typical
    size = area(example[features.CLASS_BOXES].reshape(1, -1, 4) / 255) * (example[features.COUNTS].ravel() > 0)
    main = (size / _FILLS_THE_FRAME).clip(max=1) * (size == size.max())
    match = {IMAGE: direction, CLASSES: (_CLASS_WORTH * main).astype(np.float32)}
    return Scorer(np.zeros(1, np.float32), {}, match | ({REGIONS: direction} if REGIONS in example else {}))


def matching_box(scorer: Scorer, shot: Mapping[str, np.ndarray]) -> tuple[float, ...] | None:
    """The box that made a shot match, as shares of the frame: a detection of the class meant, else the best region."""
    box = None
    if CLASSES in scorer.match and (seen := scorer.match[CLASSES][0] * (shot[features.COUNTS] > 0)).max() > 0:
        box = shot[features.CLASS_BOXES].reshape(-1, 4)[seen.argmax()]
    elif REGIONS in scorer.match:
        direction = scorer.match[IMAGE][0]
        regions = unit(shot[REGIONS].reshape(features.REGIONS_A_SHOT, -1)) @ direction
        if regions.max() > max(unit(shot[IMAGE]) @ direction, 0):
            box = shot[features.REGION_BOXES].reshape(-1, 4)[regions.argmax()]
    return None if box is None or not box.any() else tuple(round(side / 255, 3) for side in box.tolist())

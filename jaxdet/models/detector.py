"""What `detect` needs of a detector, and DETR as one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxdet.boxes import typed_class
from jaxdet.errors import JaxdetError
from jaxdet.models.batching import Batched
from jaxdet.models.detr import Detr
from jaxdet.models.pixels import Picture, Pictures

_FEWEST_PIXELS, _MOST_PIXELS = 768 * 576, 800_000
_CELL, _LONGEST_SIDE = 32, 8192


class Candidates(NamedTuple):
    """One picture's boxes, before any threshold or suppression."""

    xyxy: Float[np.ndarray, "boxes 4"]
    """As shares of the picture's width and height."""
    scores: Float[np.ndarray, "boxes classes"]
    """Column `i` is the probability of class id `i`."""


@dataclass(frozen=True)
class Detector:
    find: Callable[[Iterable[Picture]], Iterator[Candidates]]
    """One result for each picture, in order. It may read ahead."""
    input_size: Callable[[float, float], tuple[int, int]]
    """The height and width to which a frame of a given height and width is scaled for `find`."""
    class_names: Mapping[int, str]

    def class_ids(self, names: Iterable[str]) -> list[int]:
        """The ids of these names, whatever their case or separators. No names means every class."""
        wanted = [typed_class(name) for given in names for name in given.split(",") if name.strip()]
        known = {index: typed_class(name) for index, name in self.class_names.items()}
        for name in wanted:
            if name not in known.values():
                near = [other for other in known.values() if name in other.split()]
                near = near or get_close_matches(name, list(known.values()), cutoff=0.7)
                hint = (
                    f"did you mean {' or '.join(map(repr, near))}?" if near else f"it has {', '.join(known.values())}"
                )
                raise JaxdetError(f"the detector has no class {name!r}; {hint}")
        return [index for index, name in known.items() if name in wanted or not wanted]


def detr_input_size(height: float, width: float) -> tuple[int, int]:
    """A frame's own size, brought into the range where DETR does best, in whole cells of its last map."""
    scale = (np.clip(height * width, _FEWEST_PIXELS, _MOST_PIXELS) / (height * width)) ** 0.5
    rows, columns = (max(round(min(side * scale, _LONGEST_SIDE) / _CELL), 1) * _CELL for side in (height, width))
    return rows, columns


def detr_candidates(model: Detr, images: Pictures) -> tuple[Float[Array, "batch queries 4"], Array]:
    """DETR's boxes, with its scores made probabilities.

    Its loss gives "no object" a fraction of the others' weight, which raises the odds of every object by the
    inverse. With that undone, 0.5 is a good threshold.
    """
    output = model(images)
    return output.xyxy, jax.nn.softmax(output.logits.at[..., -1].add(-np.log(model.no_object_weight)))[..., :-1]


def detr_detector(model: Detr) -> Detector:
    run = Batched(detr_candidates, model)
    return Detector(lambda pictures: map(Candidates._make, run(pictures)), detr_input_size, model.class_names)

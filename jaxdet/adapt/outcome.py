"""What a method of adaptation gives back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxdet.boxes import Detections

if TYPE_CHECKING:
    from jaxdet.adapt.student.detector import Student

Log = Callable[[dict], None]
"""Takes one row of a run's log, such as the losses of a level in a round."""


class Stage(NamedTuple):
    name: str
    kept: bool
    reason: str


class Adaptation(NamedTuple):
    detections: Detections
    stages: list[Stage]
    filters: Float[np.ndarray, "filters height width 3"] | None = None
    student: "Student | None" = None

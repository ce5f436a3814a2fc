"""What a report is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxdet.boxes import Detections
from jaxdet.media.video import Video


@dataclass(frozen=True)
class AdaptRun:
    video: Video
    before: Detections
    after: Detections
    """Linked to `before` by `source_row`. `extra["origin"]` may say kept, moved, filled or found."""
    stages: Sequence[tuple[str, bool, str]] = ()
    """Each stage's name, whether it was kept, and why."""
    log: Sequence[Mapping[str, Any]] = ()
    """Rows of the self-training log."""
    filters: Float[np.ndarray, "filters height width 3"] | None = None
    truth: Detections | None = None
    command: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)
    """Seconds, by step."""
    judged: Callable[[np.ndarray], np.ndarray] = lambda frames: np.ones(len(frames), bool)
    """Which frames the truth covers, such as `BoxFile.examined`."""

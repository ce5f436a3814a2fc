"""A video, in the form that the maths takes."""

from collections.abc import Iterator

import numpy as np

from jaxdet.adapt.crops import Footage, Pixels
from jaxdet.media.prefetch import prefetch
from jaxdet.media.video import Video


def footage_of(video: Video) -> Footage:
    def read(positions: np.ndarray, size: tuple[int, int]) -> Iterator[Pixels]:
        return prefetch(frame.rgb for frame in video.frames(positions, size))

    return Footage(read, video.frame_count, (video.width, video.height), video.fps)

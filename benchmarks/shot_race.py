"""From a video file to its shots, against PySceneDetect, on a synthetic edit."""

from functools import partial

import numpy as np
from harness import Contender, Race, scratch_folder

from jaxdet import find_shots
from jaxdet.media.encoding import write_video
from jaxdet.synthetic import street

SIZE, SHOTS, SHOT_FRAMES = (1280, 720), 4, 75


def shots() -> Race:
    from scenedetect import AdaptiveDetector, ContentDetector, HashDetector, HistogramDetector, detect

    path = scratch_folder() / "edit.mp4"
    # Every other street is turned and recoloured, to be plainly another scene.
    scenes = (street(SHOT_FRAMES, SIZE, seed=seed).frames for seed in range(SHOTS))
    frames = (255 - frame[::-1] if number % 2 else frame for number, scene in enumerate(scenes) for frame in scene)
    write_video(path, ((number / 25, frame) for number, frame in enumerate(frames)), 25)

    def theirs(detector: type, backend: str) -> list[int]:
        return [start.frame_num for start, _ in detect(str(path), detector(), backend=backend)]

    peers = [
        Contender(
            "PySceneDetect", f"{detector.__name__}, {backend}", partial(theirs, detector, backend), SHOTS * SHOT_FRAMES
        )
        for detector in (AdaptiveDetector, ContentDetector, HashDetector, HistogramDetector)
        for backend in ("opencv", "pyav")
    ]
    ours = Contender(
        "jaxdet", "720p H.264", lambda: [shot.first_frame for shot in find_shots(path)], SHOTS * SHOT_FRAMES
    )

    def check(found: list[int], _: list[int]) -> None:
        """Ours must be right. The peer is timed at its fastest detector, even one that misses a cut."""
        np.testing.assert_array_equal(found, np.arange(SHOTS) * SHOT_FRAMES)

    return Race(ours, peers, check)

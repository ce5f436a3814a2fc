from pathlib import Path

from tyro.conf import Positional

import jaxdet
from jaxdet.cli.output import say


def run(videos: Positional[list[Path]], out: Path, fps: float | None = None) -> None:
    """Divide videos into shots, at cuts and gradual transitions.

    Args:
        videos: Video files or folders of frames.
        out: The CSV to write: file, first_frame, last_frame, start, end.
        fps: Frames a second, in place of a file's own timing.
    """
    if not videos:
        raise jaxdet.JaxdetError("name at least one video")
    say(f"Wrote {len(jaxdet.find_shots(videos, out, fps=fps))} shots to {out}")

from pathlib import Path

from jaxdet.cli.output import say
from jaxdet.formats import ReadOptions


def run(
    video: Path,
    detections: Path,
    other: Path | None = None,
    /,
    *,
    out: Path,
    frames: tuple[int, int] | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    rotation: int | None = None,
    reading: ReadOptions = ReadOptions(),
) -> None:
    """Draw boxes on a video.

    Args:
        video: A video file or a folder of frames.
        detections: A file or folder of boxes, in any format.
        other: More boxes, to see side by side.
        out: The MP4 to write.
        frames: The first and last frame to show, counted from 0.
        threshold: The lowest score to draw. By default every box is drawn.
        fps: Frames a second, in place of the video's own timing.
        rotation: Degrees anticlockwise, in place of the video's rotation tag.
    """
    from jaxdet.jobs.render import render

    count = render(
        video,
        detections,
        other,
        out=out,
        frames=frames,
        threshold=threshold,
        fps=fps,
        rotation=rotation,
        options=reading,
    )
    say(f"Wrote {count:,} frames to {out}")

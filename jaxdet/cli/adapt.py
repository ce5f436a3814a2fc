from pathlib import Path
from typing import TYPE_CHECKING, Literal

from jaxdet.cli.output import say
from jaxdet.formats import ReadOptions

if TYPE_CHECKING:
    from jaxdet.jobs.adapt import AdaptResult


def run(
    video: Path,
    /,
    out: Path,
    detections: Path,
    truth: Path | None = None,
    method: Literal["paper"] = "paper",
    seed: int = 0,
    fps: float | None = None,
    rotation: int | None = None,
    reading: ReadOptions = ReadOptions(),
) -> None:
    """Make a detector better on one video, with no labels.

    Args:
        video: A video file or a folder of frames.
        out: The folder for the results.
        detections: Your detector's boxes, best exported at a low threshold.
        truth: True boxes. They only add AP to the summary and the report.
        method: `paper` learns features from the video and changes only the scores.
        seed: Fixes the result.
        fps: Frames a second, where the video does not say or is wrong.
        rotation: Degrees to turn the picture anticlockwise, in place of its rotation tag.
    """
    from jaxdet.jobs.adapt import adapt_video

    summarise(
        adapt_video(
            video, out, detections, truth=truth, method=method, seed=seed, fps=fps, rotation=rotation, reading=reading
        )
    )


def summarise(result: "AdaptResult") -> None:
    video = result.video
    say(f"{video.path}: {video.frame_count:,} frames at {video.fps:.4g} a second (from {video.fps_source})")
    for stage in result.stages:
        say(f"  {stage.name} ({'kept' if stage.kept else 'left out'}): {stage.reason}")
    say(f"{len(result.before):,} boxes in, {len(result.after):,} out, in {sum(result.seconds.values()):.0f} s")
    if result.ap50:
        before, after = result.ap50
        say(f"AP50 {before:.1f} before, {after:.1f} after ({after - before:+.1f})")
    for path in result.written:
        say(f"Wrote {path}")

import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from jaxdet.adapt.settings import AdaptSettings
from jaxdet.cli.output import complain, say
from jaxdet.errors import JaxdetError
from jaxdet.formats import ReadOptions
from jaxdet.models import DETR

if TYPE_CHECKING:
    from jaxdet.jobs.adapt import AdaptResult


def run(
    video: Path,
    /,
    out: Path,
    detections: Path | None = None,
    truth: Path | None = None,
    method: Literal["default", "paper"] = "default",
    classes: tuple[str, ...] = (),
    model: str = DETR,
    seed: int = 0,
    fps: float | None = None,
    rotation: int | None = None,
    ray: str | None = None,
    stages: AdaptSettings = AdaptSettings(),
    reading: ReadOptions = ReadOptions(),
) -> int:
    """Make a detector better on one video, with no labels.

    Args:
        video: A video file, a folder of frames, or a folder of videos.
        out: The folder for the results.
        detections: Your detector's boxes, best exported at a low threshold. Without them, DETR is run first.
        truth: True boxes. They only add AP to the summary and the report.
        method: `paper` learns features from the video and changes only the scores.
        classes: Without --detections, the classes to find. By default, all that are in view.
        model: Without --detections, a DETR on the Hugging Face Hub or in a folder.
        seed: Fixes the result.
        fps: Frames a second, where the video does not say or is wrong.
        rotation: Degrees to turn the picture anticlockwise, in place of its rotation tag.
        ray: For a folder of videos: the address of a Ray cluster, such as `auto`, whose nodes see the same paths.
    """
    from jaxdet.jobs.adapt import adapt_video
    from jaxdet.jobs.adapt_folder import adapt_folder, is_video_folder

    options: dict[str, Any] = {
        "truth": truth,
        "method": method,
        "classes": classes,
        "model": model,
        "seed": seed,
        "fps": fps,
        "rotation": rotation,
        "reading": reading,
        "settings": stages,
        "command": shlex.join(["jaxdet", *sys.argv[1:]]),
    }
    if not is_video_folder(video):
        if ray:
            raise JaxdetError(f"{video}: is one video, and --ray is for a folder of videos")
        summarise(adapt_video(video, out, detections, **options))
        return 0
    status = 0
    for result in adapt_folder(video, out, detections, ray=ray, **options):
        if isinstance(result, JaxdetError):
            complain(str(result))
            status = 1
        else:
            summarise(result)
    return status


def summarise(result: "AdaptResult") -> None:
    video = result.video
    say(f"{video.path}: {video.frame_count:,} frames at {video.fps:.4g} a second (from {video.fps_source})")
    for stage in result.stages:
        say(f"  {stage.name} ({'kept' if stage.kept else 'left out'}): {stage.reason}")
    origins = Counter(result.after.extra.get("origin", ()))
    kinds = " (" + ", ".join(f"{count:,} {kind}" for kind, count in origins.most_common()) + ")" if origins else ""
    say(f"{len(result.before):,} boxes in, {len(result.after):,} out{kinds}, in {sum(result.seconds.values()):.0f} s")
    if result.ap50:
        before, after = result.ap50
        say(f"AP50 {before:.1f} before, {after:.1f} after ({after - before:+.1f})")
    for path in result.written:
        say(f"Wrote {path}")

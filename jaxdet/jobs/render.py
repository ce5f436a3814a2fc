"""A video with its boxes drawn."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from jaxdet.boxes import Detections, group_rows
from jaxdet.errors import JaxdetError
from jaxdet.files import refuse_overwrite
from jaxdet.formats import ReadOptions, read_boxes
from jaxdet.formats.fit import check_record
from jaxdet.media.encoding import write_video
from jaxdet.media.images import Rgb
from jaxdet.media.prefetch import prefetch
from jaxdet.media.video import Frame, Video, open_video
from jaxdet.progress import track
from jaxdet.report.overlay import draw

Boxes = Path | str | Detections


def _painter(source: Boxes, video: Video, options: ReadOptions, threshold: float | None) -> Callable[[Frame], Rgb]:
    if isinstance(source, Detections):
        check_record(source, video)
        boxes, scored, title = source, True, []
    else:
        file = read_boxes(source, options, video)
        boxes, scored, title = file.detections, file.scored, ["/".join(Path(source).parts[-2:])]
    boxes = boxes if threshold is None else boxes[boxes.score >= threshold]
    rows, none = dict(group_rows(boxes.frame)), np.empty(0, int)
    return lambda frame: draw(
        frame.rgb, boxes[rows.get(frame.index, none)], scored, ["frame", str(frame.index), *title]
    )


def render(
    video: Path | str,
    detections: Boxes,
    other: Boxes | None = None,
    *,
    out: Path | str,
    frames: tuple[int, int] | None = None,
    threshold: float | None = None,
    fps: float | None = None,
    rotation: int | None = None,
    options: ReadOptions = ReadOptions(),
) -> int:
    """Write the video with boxes, classes, scores and track ids as an MP4. Returns the number of frames.

    Args:
        video: A video file or a folder of frames.
        detections: A record, or a file or folder in any format.
        other: More boxes, shown on a second copy to the right.
        out: The MP4 to write.
        frames: The first and last frame to show, from 0.
        threshold: The lowest score to draw.
        fps: Frames a second, in place of the video's own timing.
        rotation: Degrees anticlockwise, in place of the video's rotation tag.
        options: What the files cannot say about themselves.
    """
    out, sources = Path(out), [detections] if other is None else [detections, other]
    refuse_overwrite([out], [Path(path) for path in (video, *sources) if not isinstance(path, Detections)])
    if out.suffix.lower() != ".mp4":
        raise JaxdetError(f"{out}: the name must end in .mp4")
    clip = open_video(video, fps, rotation)
    painters = [_painter(source, clip, options, threshold) for source in sources]
    first, last = frames or (0, clip.frame_count - 1)
    if not 0 <= first <= min(last, clip.frame_count - 1):
        raise JaxdetError(f"--frames {first} {last}: {clip.path} has the frames 0 to {clip.frame_count - 1}")
    wanted = range(first, min(last + 1, clip.frame_count))
    painted = ((frame.seconds, np.hstack([paint(frame) for paint in painters])) for frame in clip.frames(wanted))
    return write_video(out, track(prefetch(painted), "Rendering", len(wanted)), clip.fps, clip.pixel_aspect)

"""One reader for video files and folders of frames, which numbers frames as OpenCV does."""

import logging
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from jaxdet.errors import JaxdetError
from jaxdet.media.decoding import OnDamage, count_frames, decode, frame_rate, open_stream
from jaxdet.media.images import Rgb, list_frames, read_image, read_sequence_info, sequence_rate

DEFAULT_FPS = 25.0
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".asf", ".flv"}
    | {".ogv", ".3gp", ".mxf", ".vob", ".dav", ".y4m", ".h264", ".264", ".h265", ".hevc", ".mjpeg", ".gif"}
)

log = logging.getLogger(__name__)


class Frame(NamedTuple):
    index: int  # type: ignore[assignment]
    seconds: float
    """Since the first frame."""
    rgb: Rgb


@dataclass(frozen=True)
class Video:
    """A source of upright frames of one size. It holds no open file, so it can be read again and from any thread."""

    path: Path
    width: int
    height: int
    fps: float
    fps_source: str
    """Where the rate came from: `--fps`, `the file`, `seqinfo.ini` or `the default`."""
    quarter_turns: int = 0
    """Anticlockwise, from the stored picture to the upright one."""
    pixel_aspect: float = 1.0
    """The shown width of an upright pixel over its height. For thumbnails: boxes are in stored pixels."""
    start_seconds: float = 0.0
    """The first frame's time on a player's clock."""
    images: tuple[Path, ...] = ()
    """The frames of a folder."""
    verified: tuple[int, str | None] | None = None
    """The number of frames before any damage, and that damage, once `verify` has decoded them."""

    @cached_property
    def _census(self) -> tuple[int, str | None]:
        if not self.images:
            return self.verified or count_frames(self.path)
        stated = read_sequence_info(self.path).get("seqlength", "")
        short = stated.isdecimal() and float(stated) > len(self.images)
        return len(self.images), f"seqinfo.ini states {stated} frames" if short else None

    @property
    def frame_count(self) -> int:
        """Counted from the file's packets, never taken from its header."""
        return self._census[0]

    @property
    def damage(self) -> str | None:
        """Why the file is incomplete, as far as shows without decoding it."""
        return self._census[1]

    def verify(self) -> "Video":
        """The video up to its first lost frame. It decodes the file once, so that long work cannot fail halfway."""
        count = 0
        try:
            for _ in self.pictures():
                count += 1
        except JaxdetError:
            return replace(self, verified=(count, self.damage or "a frame cannot be decoded"))
        return replace(self, verified=(count, None))

    def frames(
        self,
        wanted: Iterable[int] | None = None,
        size: tuple[int, int] | None = None,
        on_damage: OnDamage | None = None,
    ) -> Iterator[Frame]:
        """Frames in rising order.

        Args:
            wanted: The frames to convert and yield. Reading stops after the last of them.
            size: Scale to this (width, height).
            on_damage: Called once with a message at the first damage, after which reading goes on and later
                indices may be shifted. Without it, damage that loses a frame raises, and lesser damage is logged.
        """
        chosen = None if wanted is None else {int(index) for index in wanted}
        last = math.inf if chosen is None else max(chosen, default=-1)
        convert = Converter(self, size)
        if last < 0:
            return
        index = -1
        for index, seconds, picture in self.pictures(on_damage):
            if chosen is None or index in chosen:
                try:
                    rgb = convert(picture)
                except JaxdetError as error:
                    if on_damage is None:
                        raise
                    on_damage(str(error))
                else:
                    yield Frame(index, seconds, rgb)
            if index >= last:
                return
        if on_damage is None and chosen is not None and any(index < missed < self.frame_count for missed in chosen):
            raise JaxdetError(f"{self.path}: damaged: only {index + 1} of its {self.frame_count} frames can be decoded")

    def pictures(self, on_damage: OnDamage | None = None) -> Iterator[tuple[int, float, av.VideoFrame | Path]]:
        """Index, seconds and unconverted picture of every frame. A `Converter` turns a picture into pixels."""
        if self.images:
            yield from ((index, index / self.fps, image) for index, image in enumerate(self.images))
            return
        index, seconds, offset, reported = 0, -1 / self.fps, -self.start_seconds, False

        def report(cause: str, loses_frames: bool = True) -> None:
            nonlocal reported
            message = f"{self.path}: truncated or damaged after {index} frames ({cause})"
            if on_damage is None and loses_frames:
                raise JaxdetError(message)
            if not reported:
                reported = True
                (on_damage or log.warning)(message)

        with open_stream(self.path) as (container, stream):
            stream.thread_type = "AUTO"
            # AVI stamps the order of decoding, not of display.
            stamped = self.fps_source != "--fps" and not (
                container.format.name == "avi" and stream.codec_context.has_b_frames
            )
            for picture in decode(container, stream, report):
                if picture.is_corrupt:
                    report("the decoder patched errors in a frame", loses_frames=False)
                following = seconds + 1 / self.fps
                if stamped and picture.pts is not None:
                    stamp = float(picture.pts * (stream.time_base or 0))
                    # Joined recordings restart their clock.
                    offset = offset if stamp + offset > seconds else following - stamp
                    following = stamp + offset
                seconds = following
                yield index, seconds, picture
                index += 1


class Converter:
    """Turns a video's pictures into upright RGB at one size. It keeps its scaler, so use one a thread and size."""

    def __init__(self, video: Video, size: tuple[int, int] | None = None) -> None:
        width, height = size or (video.width, video.height)
        self._turns = video.quarter_turns
        self._stored = (int(height), int(width)) if self._turns % 2 else (int(width), int(height))
        self._path = video.path
        self._scaler = VideoReformatter()

    def __call__(self, picture: av.VideoFrame | Path) -> Rgb:
        if isinstance(picture, Path):
            picture = av.VideoFrame.from_ndarray(read_image(picture))
        try:
            rgb = self._scaler.reformat(picture, *self._stored, "rgb24", threads=1).to_ndarray()
        except av.FFmpegError as error:
            raise JaxdetError(f"{self._path}: cannot convert its {picture.format.name} frames to RGB") from error
        return np.ascontiguousarray(np.rot90(rgb, self._turns), np.uint8)


def open_video(path: Path | str, fps: float | None = None, rotation: int | None = None) -> Video:
    """Describe a video file or a folder of frames, by reading its first frame.

    Args:
        path: A file, a folder of images, or a MOTChallenge sequence with its `seqinfo.ini`.
        fps: Frames a second, in place of the file's timing or of `seqinfo.ini`.
        rotation: Degrees to turn the stored picture anticlockwise, in place of the file's rotation tag.
    """
    path = Path(path)
    if fps is not None and not 0 < fps < math.inf:
        raise JaxdetError(f"--fps must be above 0, not {fps}")
    if rotation is not None and rotation % 90:
        raise JaxdetError(f"--rotation must be a multiple of 90, not {rotation}")
    images: list[Path] = []
    aspect, start = 1.0, 0.0
    if path.is_dir():
        info = read_sequence_info(path)
        inner = path / Path(info.get("imdir", "img1")).name
        images = list_frames(inner if inner.is_dir() else path)
        height, width = read_image(images[0]).shape[:2]
        rate, source, tag = sequence_rate(path, info), "seqinfo.ini", 0
    else:
        with open_stream(path) as (container, stream):
            first = next(decode(container, stream, lambda _: None), None)
            if first is None:
                raise JaxdetError(f"{path}: no frame can be decoded")
            width, height, tag = first.width, first.height, first.rotation
            rate, source = frame_rate(stream), "the file"
            aspect, start = float(stream.sample_aspect_ratio or 1), float((first.pts or 0) * (stream.time_base or 0))
    degrees = tag if rotation is None else rotation
    turns = 0 if degrees % 90 else degrees // 90 % 4
    if turns % 2:
        width, height, aspect = height, width, 1 / aspect
    fps, source = (fps, "--fps") if fps else (rate, source) if rate else (DEFAULT_FPS, "the default")
    return Video(path, width, height, fps, source, turns, aspect, start, tuple(images))

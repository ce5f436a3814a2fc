"""Writing an MP4 that browsers play."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import Colorspace, VideoReformatter

from jaxdet.files import atomic_path
from jaxdet.media.images import Rgb

_CLOCK = Fraction(1, 90_000)
_BT709 = 1


def write_video(path: Path, frames: Iterable[tuple[float, Rgb]], fps: float, pixel_aspect: float = 1.0) -> int:
    """H.264 from frames with their times in seconds, of which the first becomes 0. Returns how many there were."""
    # Without B-frames, the length of the last frame is not lost when times are uneven.
    options = {"preset": "veryfast", "crf": "20", "bf": "0"}
    count, start, stamp, converter = 0, 0.0, -1, VideoReformatter()
    with (
        atomic_path(path) as scratch,
        av.open(str(scratch.absolute()), "w", "mp4", container_options={"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options)
        codec = stream.codec_context
        for count, (seconds, rgb) in enumerate(frames, 1):
            # Browsers need 4:2:0, which needs even sides.
            if rgb.shape[0] % 2 or rgb.shape[1] % 2:
                rgb = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), "edge")
            if count == 1:
                start, (codec.height, codec.width) = seconds, rgb.shape[:2]
                codec.time_base, codec.thread_type, codec.pix_fmt = _CLOCK, "AUTO", "yuv420p"
                codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
                codec.colorspace = codec.color_primaries = codec.color_trc = _BT709
            frame = av.VideoFrame.from_ndarray(rgb)
            frame = converter.reformat(frame, format="yuv420p", dst_colorspace=Colorspace.ITU709, threads=1)
            stamp = max(stamp + 1, round((seconds - start) / _CLOCK))
            frame.pts, frame.time_base = stamp, _CLOCK
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return count

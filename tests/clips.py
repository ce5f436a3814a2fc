"""Tiny synthetic videos with each frame's number painted in, saved with the quirks of real recorders."""

from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, FRAMES, FPS = 96, 64, 40, 25
_BITS = 6


def painted(number, width=WIDTH, height=HEIGHT):
    """The number in binary stripes along the top, over a lower half that is red on the left and blue on the right."""
    rgb = np.zeros((height, width, 3), np.uint8)
    rgb[: height // 2] = 255 * ((number >> (np.arange(width) * _BITS // width)) & 1)[None, :, None]
    rgb[height // 2 :, : width // 2, 0] = rgb[height // 2 :, width // 2 :, 2] = 200
    return rgb


def number_of(rgb):
    height, width = rgb.shape[:2]
    return sum(int(rgb[height // 4, int((bit + 0.5) * width / _BITS), 1] > 127) << bit for bit in range(_BITS))


def write_clip(
    path,
    codec="libx264",
    *,
    milliseconds=None,
    size=(WIDTH, HEIGHT),
    pix_fmt="yuv420p",
    options=None,
    container_options=None,
    audio_seconds=0,
    first_number=0,
    prepare=lambda container, stream: None,
):
    """`milliseconds` are the frames' times. `prepare` may change the stream or add others."""
    times = range(0, FRAMES * 1000 // FPS, 1000 // FPS) if milliseconds is None else milliseconds
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, FPS, {"g": "12", **(options or {})})
        stream.width, stream.height, stream.pix_fmt = *size, pix_fmt
        if milliseconds is not None and path.suffix != ".avi":
            stream.codec_context.time_base = Fraction(1, 1000)
        sound = container.add_stream("aac", 8000, layout="mono") if audio_seconds else None
        prepare(container, stream)
        for number, time in enumerate(times, first_number):
            frame = av.VideoFrame.from_ndarray(painted(number, *size))
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            add_silence(container, sound, audio_seconds)
    return path


def add_silence(container, stream, seconds):
    frame = av.AudioFrame.from_ndarray(np.zeros((1, int(8000 * seconds)), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, 0
    container.mux(stream.encode(frame))
    container.mux(stream.encode())


def packet_spans(path):
    """The position and size of each video packet in the file."""
    with av.open(str(path)) as container:
        return [(packet.pos, packet.size) for packet in container.demux(video=0) if packet.size]

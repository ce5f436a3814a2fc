"""Sequential decoding with PyAV. Nothing seeks, because seeking lands on other frames than counting does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from jaxdet.errors import JaxdetError
from jaxdet.limits import MAX_FRAME_PIXELS, check_frame_size

OnDamage = Callable[[str], None]

# FFmpeg would play any text file as a terminal animation.
_TEXT_CODECS = {"ansi", "bintext", "xbin", "idf"}
_ONE_FRAME_A_PACKET = {"h264", "hevc", "av1", "vp9", "mjpeg", "prores", "ffv1", "rawvideo"}
_STATE_THEIR_DURATION = ("matroska", "mov", "flv")
_DURATION_SLACK_FRAMES = 2.5


@contextmanager
def open_stream(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """The first video stream that is not cover art. Playlists can reach local files only."""
    options = {"protocol_whitelist": "file", "max_pixels": str(MAX_FRAME_PIXELS)}
    try:
        container = av.open(str(path.absolute()), options=options, metadata_errors="replace")
    except av.FFmpegError as error:
        raise JaxdetError(f"{path}: cannot open this as a video: {error.strerror}") from error
    with container:
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams or streams[0].codec_context is None or streams[0].codec_context.name in _TEXT_CODECS:
            raise JaxdetError(f"{path}: no video stream that can be decoded")
        check_frame_size(path, streams[0].width, streams[0].height)
        streams[0].codec_context.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        yield container, streams[0]


def frame_rate(stream: av.VideoStream) -> float | None:
    rate = stream.average_rate or stream.guessed_rate
    return float(rate) if rate else None


def packets(container: InputContainer, stream: av.VideoStream, on_damage: OnDamage) -> Iterator[av.Packet]:
    """The stream's whole packets. Reports a file that is cut short, which decoders pass over in silence."""
    end = 0.0
    try:
        # Every stream counts towards the stated duration: sound often outlasts the picture.
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None and packet.time_base:
                end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index and packet.size:
                # A transport stream also flags whole packets where two recordings were joined.
                if packet.is_corrupt and container.format.name != "mpegts":
                    on_damage("a frame is incomplete")
                else:
                    yield packet
    except av.FFmpegError as error:
        on_damage(str(error.strerror))
        return
    except IndexError:
        # PyAV raises this after the last packet if a stream began in mid-file.
        pass
    stated = _stated_seconds(container, stream)
    if end < stated - _DURATION_SLACK_FRAMES / (frame_rate(stream) or 1):
        on_damage(f"it ends at {end:.2f} s of a stated {stated:.2f} s")


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    if container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    return (container.duration or 0) / av.time_base if container.format.name.startswith(_STATE_THEIR_DURATION) else 0


def decode(container: InputContainer, stream: av.VideoStream, on_damage: OnDamage) -> Iterator[av.VideoFrame]:
    """Every frame in display order. Decoding goes on past damage for as long as `on_damage` returns."""
    # Reported once the decoder has given up the sound frames that it still holds.
    held: list[str] = []

    def decoded(packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = stream.decode(packet)
        except av.FFmpegError as error:
            on_damage(str(error.strerror))
            return
        yield from frames

    for packet in packets(container, stream, held.append):
        if held:
            on_damage(held.pop())
        yield from decoded(packet)
    yield from decoded(None)
    if held:
        on_damage(held[0])


def count_frames(path: Path) -> tuple[int, str | None]:
    """The number of frames, and any damage that counting shows. Packets are counted where each is one frame."""
    damage: list[str] = []
    with open_stream(path) as (container, stream):
        frames = decode(container, stream, damage.append)
        first = next(frames, None)
        if first is None:
            return 0, "no frame can be decoded"
        if stream.codec_context.codec.canonical_name not in _ONE_FRAME_A_PACKET or first.interlaced_frame:
            return 1 + sum(1 for _ in frames), next(iter(damage), None)
    with open_stream(path) as (container, stream):
        # A recording that starts between keyframes begins with packets that give no picture.
        count = sum(
            not packet.is_discard and (first.pts is None or packet.pts is None or packet.pts >= first.pts)
            for packet in packets(container, stream, damage.append)
        )
    return count, next(iter(damage), None)

import socket
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.stream import Disposition
from clips import FPS, FRAMES, HEIGHT, WIDTH, add_silence, number_of, packet_spans, painted, write_clip

from jaxdet import JaxdetError, open_video
from jaxdet.media.prefetch import prefetch

UNEVEN = np.cumsum([0, *([40] * 13), *([160] * 13), *([20] * 13)]).tolist()
INDEX_FIRST = {"movflags": "+faststart"}


def opencv_frames(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


def second_larger_stream(container, stream):
    other = container.add_stream("mpeg4", FPS)
    other.width, other.height = 192, 128
    container.mux(other.encode(av.VideoFrame.from_ndarray(painted(63, 192, 128))) + other.encode())


def add_cover(container, stream=None):
    cover = container.add_stream("mjpeg")
    cover.width, cover.height, cover.pix_fmt, cover.disposition = 32, 32, "yuvj420p", Disposition.attached_pic
    container.mux(cover.encode(av.VideoFrame.from_ndarray(painted(63, 32, 32))) + cover.encode())


def anamorphic(container, stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


CLIPS = {
    "b-frames.mp4": {"options": {"bf": "3"}},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "raw.h264": {},
    "transport.ts": {},
    "odd-size.mp4": {"size": (97, 65), "pix_fmt": "yuv444p"},
    "grey.mkv": {"codec": "ffv1", "pix_fmt": "gray"},
    "grey-16-bit.mkv": {"codec": "ffv1", "pix_fmt": "gray16le"},
    "10-bit.mp4": {"pix_fmt": "yuv420p10le"},
    "hlg.mp4": {"pix_fmt": "yuv420p10le", "options": {"color_trc": "arib-std-b67", "color_primaries": "bt2020"}},
    "hevc.mp4": {"codec": "libx265", "options": {"x265-params": "log-level=none"}},
    "vp8.webm": {"codec": "libvpx"},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "motion-jpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "b-frames.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "program.mpg": {"codec": "mpeg2video"},
    "flash.flv": {},
    "variable-rate.mp4": {"milliseconds": UNEVEN},
    "variable-rate.mkv": {"milliseconds": UNEVEN},
    "late-start.mp4": {"milliseconds": range(500, 2100, 40), "audio_seconds": 2.1},
    "late-start.mkv": {"milliseconds": range(500, 2100, 40), "audio_seconds": 2.1},
    "longer-sound.mp4": {"audio_seconds": 4},
    "longer-sound.mkv": {"audio_seconds": 4},
    "dropped-frames.avi": {"codec": "mpeg4", "milliseconds": [*range(0, 400, 40), *range(600, 1600, 40)]},
    "edit-list.mp4": {"milliseconds": range(-200, 1400, 40)},
    "interlaced.mp4": {"options": {"flags": "+ildct+ilme"}},
    "two-streams.mkv": {"prepare": second_larger_stream},
    "cover-art.mp4": {"prepare": add_cover},
    "mirrored.mp4": {"prepare": lambda _, stream: stream.set_display_rotation(0, hflip=True)},
    "anamorphic.mp4": {"prepare": anamorphic},
}


@pytest.mark.parametrize("name", CLIPS)
def test_frames_are_numbered_as_opencv_numbers_them(tmp_path, name):
    video = open_video(path := write_clip(tmp_path / name, **CLIPS[name]))
    frames, expected = list(video.frames()), opencv_frames(path)
    assert [number_of(frame.rgb) for frame in frames] == [number_of(rgb) for rgb in expected]
    assert [frame.index for frame in frames] == list(range(video.frame_count))
    assert len(frames) == (35 if name in ("edit-list.mp4", "dropped-frames.avi") else FRAMES)
    assert frames[0].rgb.shape == expected[0].shape == (video.height, video.width, 3)
    assert frames[0].seconds == 0 and (np.diff([frame.seconds for frame in frames]) > 0).all()
    assert video.damage is None
    if "hlg" not in name:
        assert np.abs(frames[9].rgb.astype(int) - expected[9]).mean() < 3


@pytest.mark.parametrize("name", ["variable-rate.mp4", "variable-rate.mkv"])
def test_times_follow_a_variable_rate(tmp_path, name):
    video = open_video(write_clip(tmp_path / name, **CLIPS[name]))
    assert [1000 * frame.seconds for frame in video.frames()] == pytest.approx(UNEVEN, abs=1)


@pytest.mark.parametrize("name", ["raw.h264", "transport.ts", "late-start.mp4", "b-frames.avi"])
def test_times_count_from_the_first_frame(tmp_path, name):
    video = open_video(write_clip(tmp_path / name, **CLIPS[name]))
    assert [frame.seconds for frame in video.frames()] == pytest.approx(np.arange(FRAMES) / FPS, abs=2e-3)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_rotation_tags_apply_as_in_opencv_and_can_be_overridden(tmp_path, degrees):
    path = write_clip(tmp_path / "phone.mp4", prepare=lambda _, stream: stream.set_display_rotation(degrees))
    video = open_video(path)
    np.testing.assert_array_equal(next(video.frames([7])).rgb, opencv_frames(path)[7])
    assert (video.width, video.height) == ((WIDTH, HEIGHT) if degrees == 180 else (HEIGHT, WIDTH))
    assert next(video.frames(size=(20, 30))).rgb.shape == (30, 20, 3)
    assert number_of(next(open_video(path, rotation=0).frames([7])).rgb) == 7


def test_joined_recordings_keep_the_first_size_and_a_rising_clock(tmp_path):
    first = write_clip(tmp_path / "a.ts", milliseconds=range(0, 800, 40))
    second = write_clip(tmp_path / "b.ts", milliseconds=range(0, 800, 40), size=(192, 128), first_number=20)
    (joined := tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    frames = list((video := open_video(joined)).frames())
    assert [number_of(frame.rgb) for frame in frames] == list(range(video.frame_count)) == list(range(FRAMES))
    assert {frame.rgb.shape for frame in frames} == {(HEIGHT, WIDTH, 3)}
    assert frames[-1].seconds == pytest.approx(39 / FPS)


def test_a_recording_that_starts_between_keyframes_counts_from_its_first_picture(tmp_path):
    whole = write_clip(tmp_path / "whole.ts", options={"sc_threshold": "0"})
    (late := tmp_path / "late.ts").write_bytes(whole.read_bytes()[packet_spans(whole)[5][0] :])
    video = open_video(late)
    numbers = [number_of(frame.rgb) for frame in video.frames()]
    assert numbers == [number_of(rgb) for rgb in opencv_frames(late)] == list(range(12, FRAMES))
    assert video.frame_count == len(numbers)


def test_av1_decodes_although_opencv_may_not(tmp_path):
    video = open_video(write_clip(tmp_path / "a.mkv", "libsvtav1", options={"preset": "12"}))
    assert [number_of(frame.rgb) for frame in video.frames()] == list(range(video.frame_count)) == list(range(FRAMES))


def test_wanted_frames_can_be_read_again_and_scaled(tmp_path):
    video = open_video(write_clip(tmp_path / "clip.mp4"))
    for _ in range(2):
        frames = list(video.frames(np.array([33, 5, 13, 5]), size=(48, 32)))
        assert [(frame.index, number_of(frame.rgb)) for frame in frames] == [(5, 5), (13, 13), (33, 33)]
        assert frames[0].rgb.shape == (32, 48, 3)
    assert list(video.frames([])) == []


def test_pixel_aspect_is_reported_and_not_applied(tmp_path):
    video = open_video(write_clip(tmp_path / "wide.mp4", prepare=anamorphic))
    assert (video.width, video.pixel_aspect) == (WIDTH, 2)


@pytest.mark.parametrize("name", ["cam-12:30.mp4", "café à 5%d.MP4", "-dash.mp4", "concat:a.mp4"])
def test_odd_names_are_just_names(tmp_path, monkeypatch, name):
    write_clip(tmp_path / "clip.mp4").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert open_video(name).frame_count == FRAMES


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    path = write_clip(tmp_path / "a.mp4", prepare=lambda container, _: container.metadata.update(title="XXXX"))
    path.write_bytes(path.read_bytes().replace(b"XXXX", b"\xff\xfe\xe9\xe8"))
    assert open_video(path).frame_count == FRAMES


@pytest.mark.parametrize("between_packets", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_truncated_file_is_never_a_clean_success(tmp_path, name, between_packets):
    path = write_clip(tmp_path / name, options={"bf": "0"}, container_options=INDEX_FIRST if "mp4" in name else {})
    position, size = packet_spans(path)[21]
    path.write_bytes(path.read_bytes()[: position + (0 if between_packets else size // 2)])
    video, messages = open_video(path), []
    assert video.damage and video.frame_count == 21
    with pytest.raises(JaxdetError, match=f"{name}: truncated or damaged after 21 frames"):
        list(video.frames())
    assert [number_of(frame.rgb) for frame in video.frames(range(21))] == list(range(21))
    assert len(list(video.frames(on_damage=messages.append))) == 21 and len(messages) == 1


def test_a_zeroed_packet_fails_only_readers_that_pass_it(tmp_path):
    path = write_clip(tmp_path / "hole.mp4", options={"bf": "0"})
    position, size = packet_spans(path)[13]
    data = path.read_bytes()
    path.write_bytes(data[:position] + bytes(size) + data[position + size :])
    video, messages = open_video(path), []
    assert len(list(video.frames(range(13)))) == 13
    assert (video.damage, video.verify().frame_count) == (None, 13) and video.verify().damage
    with pytest.raises(JaxdetError, match="damaged after 13 frames"):
        list(video.frames([20]))
    assert number_of(list(video.frames(on_damage=messages.append))[-1].rgb) == FRAMES - 1
    assert len(messages) == 1


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.avi", "mpeg4")])
def test_errors_inside_a_frame_are_reported(tmp_path, caplog, name, codec):
    path = write_clip(tmp_path / name, codec, size=(960, 640), options={"bf": "0", "sc_threshold": "0"})
    with av.open(str(path)) as container:
        keyframe = next(
            bytes(packet)
            for packet in container.demux(video=0)
            if packet.is_keyframe and packet.time_base * (packet.pts - container.streams[0].start_time) > 0.3
        )
    data = path.read_bytes()
    middle = next(
        at
        for at in range(len(keyframe) // 2, len(keyframe))
        if keyframe[at : at + 40] in data[packet_spans(path)[12][0] :]
    )
    at = data.index(keyframe[middle : middle + 40], packet_spans(path)[12][0])
    path.write_bytes(data[:at] + b"\xff" * 40 + data[at + 40 :])
    messages = []
    assert len(list(open_video(path).frames(size=(96, 64), on_damage=messages.append))) >= FRAMES - 1
    assert "damaged" in messages[0]


def test_files_without_a_picture_are_refused_by_name(tmp_path):
    whole = write_clip(tmp_path / "whole.mp4").read_bytes()
    (tmp_path / "no-index.mp4").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "boxes.txt").write_text("1,-1,5,5,20,20,0.9,-1,-1,-1\n" * 200)
    for name, with_cover in (("sound.mp4", False), ("song.mp4", True)):
        with av.open(str(tmp_path / name), "w") as container:
            sound = container.add_stream("aac", 8000, layout="mono")
            if with_cover:
                add_cover(container)
            add_silence(container, sound, 1)
    for name in ("no-index.mp4", "empty.mp4", "boxes.txt", "sound.mp4", "song.mp4", "missing.mp4"):
        with pytest.raises(JaxdetError, match=name):
            open_video(tmp_path / name)


def test_a_frame_past_the_limit_is_refused_from_its_header(tmp_path):
    (path := tmp_path / "huge.y4m").write_bytes(b"YUV4MPEG2 W12000 H12000 F25:1 C420jpeg\nFRAME\n" + bytes(100))
    with pytest.raises(JaxdetError, match="12000x12000 is past the limit"):
        open_video(path)


def test_no_playlist_or_name_opens_a_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlists = {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
            "b.mp4": f"ffconcat version 1.0\nfile '{url}'\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
        for path in (url, *(tmp_path / name for name in playlists)):
            with pytest.raises(JaxdetError):
                open_video(path)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_mutated_videos_give_frames_or_our_error(tmp_path, name):
    data, rng, outcomes = write_clip(tmp_path / name).read_bytes(), np.random.default_rng(0), set()
    for _ in range(25):
        mutated = np.frombuffer(data, np.uint8).copy()
        mutated[rng.integers(len(data), size=8)] = rng.integers(256, size=8)
        (tmp_path / name).write_bytes(mutated.tobytes())
        try:
            video = open_video(tmp_path / name)
            outcomes.add(len(list(video.frames(range(video.frame_count)))) == video.frame_count)
        except JaxdetError:
            outcomes.add("refused")
    assert outcomes <= {True, "refused"}


def test_prefetch_keeps_order_and_raises_in_place():
    def items():
        yield from range(10)
        raise JaxdetError("damaged")

    seen = []
    with pytest.raises(JaxdetError):
        seen.extend(prefetch(items(), depth=3))
    assert seen == list(range(10))

import av
import numpy as np
import pytest
from clips import FRAMES, HEIGHT, WIDTH, number_of, write_clip

from jaxdet import Detections, open_video, render, write_boxes
from jaxdet.cli import main
from jaxdet.report.overlay import draw

LARGE = (4 * WIDTH, 4 * HEIGHT)
GREEN = (46, 224, 122)


def is_green(pixels):
    return np.abs(pixels.astype(int) - GREEN).sum(-1).min() < 150


def test_boxes_land_on_their_frames_side_by_side(tmp_path):
    clip, out = write_clip(tmp_path / "clip.mp4", size=LARGE), tmp_path / "new" / "out.mp4"
    write_boxes(tmp_path / "a.txt", Detections.from_arrays([12, 13, 39], [[40, 160, 120, 220]] * 3, [0.9, 0.1, 1]))
    write_boxes(tmp_path / "b.json", Detections.from_arrays([13, 39], [[40, 160, 120, 220]] * 2))
    files = map(str, (clip, tmp_path / "a.txt", tmp_path / "b.json"))
    assert main(["render", *files, "--out", str(out), "--frames", "11", "14", "--threshold", "0.5"]) == 0
    sides = [np.hsplit(frame.rgb, 2) for frame in open_video(out).frames()]
    assert [[number_of(side) for side in pair] for pair in sides] == [[number] * 2 for number in range(11, 15)]
    drawn = [[is_green(side[190, 39:42]) for side in pair] for pair in sides]
    assert drawn == [[False, False], [True, False], [False, True], [False, False]]


def test_timing_is_the_videos_own_and_odd_sizes_play(tmp_path):
    times = np.cumsum([500, *[40, 200, 10] * 13])
    clip = write_clip(tmp_path / "a.mkv", milliseconds=times.tolist(), size=(97, 65), pix_fmt="yuv444p")
    assert render(clip, Detections.concatenate([]), out=tmp_path / "out.mp4") == FRAMES
    video = open_video(tmp_path / "out.mp4")
    assert [frame.seconds for frame in video.frames()] == pytest.approx((times - 500) / 1000, abs=1e-4)
    with av.open(str(video.path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 98, 66)
    data = video.path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_a_browser_plays_it(tmp_path, page):
    render(write_clip(tmp_path / "a.avi", "mpeg4"), Detections.from_arrays(0, [5, 5, 30, 30]), out=tmp_path / "out.mp4")
    (tmp_path / "a.html").write_text('<video src="out.mp4" muted autoplay></video>')
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').currentTime > 0.1")
    assert page.eval_on_selector("video", "video => [video.videoWidth, video.duration]") == [WIDTH, pytest.approx(1.6)]


def test_class_score_and_track_each_show_in_the_label():
    def picture(score=0.5, track=1, name="car"):
        boxes = Detections.from_arrays(0, [10, 40, 90, 90], score, 0, track, {0: name})
        return draw(np.zeros((120, 200, 3), np.uint8), boxes, True, ["frame"]).tobytes()

    assert len({picture(), picture(score=0.6), picture(track=9), picture(name="é\n\x1b" * 99)}) == 4


def test_boxes_outside_the_frame_or_of_no_area_are_harmless():
    boxes = Detections.from_arrays(0, [[-50, -50, -9, -9], [3, 3, 3, 3], [20, 2, 900, 900]])
    assert draw(np.zeros((8, 8, 3), np.uint8), boxes, True, ["frame", "0"]).shape == (8, 8, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "clip.mp4"], "would replace the input"),
        (["--out", "a.gif"], "must end in .mp4"),
        (["--out", "a.mp4", "--frames", "40", "50"], "has the frames 0 to 39"),
    ],
)
def test_refusals_write_nothing(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    before = write_clip(tmp_path / "clip.mp4").read_bytes()
    (tmp_path / "a.txt").write_text("1,-1,5,5,9,9,1\n")
    assert main(["render", "clip.mp4", "a.txt", *arguments]) == 1 and message in capsys.readouterr().err
    assert (tmp_path / "clip.mp4").read_bytes() == before and len(list(tmp_path.iterdir())) == 2

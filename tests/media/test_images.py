import struct
import zlib

import cv2
import numpy as np
import pytest
from clips import number_of, painted
from PIL import Image

from jaxdet import JaxdetError, open_video
from jaxdet.media.images import read_image


def as_opencv_reads(path):
    return cv2.imread(str(path))[..., ::-1]


def save_frames(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(painted(number)).save(folder / name)
    return folder


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_applies_as_in_opencv(tmp_path, orientation, mode, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(painted(5)).convert(mode).save(path := tmp_path / f"a{suffix}", exif=exif)
    np.testing.assert_allclose(read_image(path), as_opencv_reads(path), atol=3)


@pytest.mark.parametrize("shape", [(8, 12), (8, 12, 3), (8, 12, 4)])
def test_16_bit_png_is_scaled_and_not_clipped(tmp_path, shape):
    cv2.imwrite(str(path := tmp_path / "deep.png"), np.full(shape, 30000, np.uint16))
    np.testing.assert_array_equal(read_image(path), np.full((8, 12, 3), 117))


@pytest.mark.parametrize(("mode", "suffix"), [("P", ".png"), ("1", ".png"), ("LA", ".png"), ("CMYK", ".jpg")])
def test_other_colour_modes_become_rgb(tmp_path, mode, suffix):
    Image.fromarray(painted(5)).convert(mode).save(path := tmp_path / f"a{suffix}")
    np.testing.assert_allclose(read_image(path), as_opencv_reads(path), atol=4)


def test_broken_images_are_refused_by_name(tmp_path):
    whole = (save_frames(tmp_path, ["whole.jpg"]) / "whole.jpg").read_bytes()
    for name, data in {"cut.jpg": whole[:-200], "empty.png": b"", "text.jpg": b"hello"}.items():
        (tmp_path / name).write_bytes(data)
        with pytest.raises(JaxdetError, match=f"{name}: cannot read"):
            read_image(tmp_path / name)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [9000, 12000, 60000])
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    data = bytearray((save_frames(tmp_path, ["a.png"]) / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(JaxdetError, match="past the limit"):
        read_image(tmp_path / "a.png")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp", "a.webp"])
def test_mutated_images_give_pixels_or_our_error(tmp_path, name):
    data, rng = (save_frames(tmp_path, [name]) / name).read_bytes(), np.random.default_rng(0)
    for _ in range(40):
        mutated = np.frombuffer(data, np.uint8).copy()
        mutated[rng.integers(min(len(data), 200), size=2)] = rng.integers(256, size=2)
        (tmp_path / name).write_bytes(mutated.tobytes())
        try:
            assert read_image(tmp_path / name).shape[2] == 3
        except JaxdetError as error:
            assert name in str(error)


def test_folders_sort_unpadded_numbers_and_skip_strays(tmp_path, caplog):
    save_frames(tmp_path, [f"img{number}.{'PNG' if number % 2 else 'png'}" for number in range(1, 13)])
    save_frames(tmp_path, ["preview.png", "img3 copy.png"])
    for name in ("._img1.png", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("not an image")
    (tmp_path / "old.png").mkdir()
    assert [number_of(frame.rgb) for frame in open_video(tmp_path).frames()] == list(range(12))
    assert "left out 2 images" in caplog.text


def test_a_gap_in_the_numbers_is_reported(tmp_path, caplog):
    assert open_video(save_frames(tmp_path, ["1.png", "2.png", "4.png"])).frame_count == 3
    assert "skip after 2.png" in caplog.text


def test_a_folder_takes_its_rate_from_the_option_then_seqinfo_then_the_default(tmp_path):
    frames = save_frames(tmp_path / "sequence" / "img1", ["000001.jpg", "000002.jpg"])
    assert (open_video(frames).fps, open_video(frames).fps_source) == (25, "the default")
    (frames.parent / "seqinfo.ini").write_bytes(b"\xef\xbb\xbf[Sequence]\r\nimDir=img1\r\nframeRate=7\r\n")
    for folder in (frames, frames.parent):
        video = open_video(folder)
        assert (video.fps, video.fps_source, list(video.frames())[1].seconds) == (7, "seqinfo.ini", 1 / 7)
    assert (open_video(frames, fps=10).fps, open_video(frames, fps=10).fps_source) == (10, "--fps")


def test_a_folder_with_fewer_frames_than_seqinfo_states_is_damaged(tmp_path):
    save_frames(tmp_path, ["1.jpg", "2.jpg"])
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nseqLength=5\n")
    assert "5" in open_video(tmp_path).damage


def test_a_frame_of_another_size_is_scaled_and_a_broken_one_is_reported(tmp_path):
    save_frames(tmp_path, ["1.png", "2.png", "3.png"])
    Image.fromarray(painted(2, 192, 128)).save(tmp_path / "3.png")
    (tmp_path / "2.png").write_bytes(b"broken")
    video, messages = open_video(tmp_path), []
    with pytest.raises(JaxdetError, match="2.png"):
        list(video.frames())
    frames = list(video.frames(on_damage=messages.append))
    assert [(frame.index, frame.rgb.shape) for frame in frames] == [(0, (64, 96, 3)), (2, (64, 96, 3))]
    assert len(messages) == 1

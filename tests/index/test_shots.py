import csv
from pathlib import Path

import numpy as np
import pytest
from clips import write_clip
from colour_world import write_film
from PIL import Image

from jaxdet import find_shots
from jaxdet.cli import main
from jaxdet.index.moments import Glimpse, find_moments, mark_shots
from jaxdet.index.transitions import find_transitions


def shot(seed, frames=50, speed=0.1):
    """A camera that pans over a random landscape, `speed` pixels a frame."""
    patches = np.random.default_rng(seed).integers(0, 256, (6, 200, 3), np.uint8)
    land = Image.fromarray(patches).resize((800, 24), Image.Resampling.BICUBIC)
    lefts = np.broadcast_to(speed, frames).cumsum()
    return np.stack([land.resize((32, 24), box=(left, 0, left + 32, 24)) for left in lefts]).astype(float)


def starts(*parts):
    return find_transitions(np.concatenate(parts).clip(0, 255).astype(np.uint8), 25)


@pytest.mark.parametrize("speed", [0, 0.3, 2])
def test_cuts_are_exact_even_between_short_shots(speed):
    assert starts(shot(0, 30, speed), shot(1, 4, speed), shot(2, 30, speed)) == [30, 34]


def test_cuts_between_plain_colours_and_inside_a_letterbox():
    assert starts(*(np.full((20, 24, 32, 3), colour) for colour in ([200, 0, 0], [0, 0, 200], [0, 0, 0]))) == [20, 40]
    boxed = np.concatenate([shot(0), shot(1)])
    boxed[:, :6] = boxed[:, -6:] = 0
    assert starts(boxed) == [50]


@pytest.mark.parametrize("length", [8, 25, 50])
@pytest.mark.parametrize("kind", ["dissolve", "wipe", "fade"])
def test_a_gradual_transition_is_found_once(kind, length):
    first, second = shot(3, 50 + length, 0.03), shot(4, 50 + length, 0.03)
    share = ((np.arange(length) + 0.5) / length).reshape(-1, 1, 1, 1)
    if kind == "wipe":
        share = (32 * share - np.arange(32)[:, None]).clip(0, 1)
    out, into = ((1 - 2 * share).clip(0), (2 * share - 1).clip(0)) if kind == "fade" else (1 - share, share)
    (found,) = starts(first[:50], out * first[50:] + into * second[:length], second[length:])
    assert 50 <= found <= 50 + length


@pytest.mark.parametrize("length", [1, 3, 6])
@pytest.mark.parametrize("added", [70, 255])
def test_a_flash_is_no_cut(length, added):
    frames = shot(5, 80)
    frames[40 : 40 + length] += added
    assert starts(frames) == []


def test_motion_and_lighting_are_no_transitions():
    assert starts(shot(6, 100, 3)) == starts(shot(6, 60, 6)) == []
    assert starts(shot(7, 100, np.r_[[0] * 40, [2] * 20, [0] * 40])) == []
    assert starts(shot(8, 40, 2).repeat(3, axis=0)) == []
    assert starts(shot(9, 100) * np.r_[[1] * 50, [0.5] * 50].reshape(-1, 1, 1, 1)) == []


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_videos(frames):
    assert starts(shot(0, frames)) == []


def glimpses(frames, rate=25):
    pixels = frames.astype(np.uint8)
    return [Glimpse(at, at / rate, frame, None if at % 8 else frame) for at, frame in enumerate(pixels)]


def test_blocks_give_the_result_of_the_whole():
    lengths = [399, 1, 100, 300, 97, 303, 50]
    frames = np.concatenate([shot(seed, length) for seed, length in enumerate(lengths)])
    marked = list(mark_shots(glimpses(frames), 25))
    assert [glimpse.frame for glimpse, _ in marked] == list(range(len(frames)))
    assert [glimpse.frame for glimpse, opens in marked if opens] == [0, *starts(frames)]


def test_a_fixed_camera_gives_moments_and_a_brief_visitor_is_a_keyframe():
    frames = shot(0, 750, 0)
    frames[610:630, 5:9, 5:9] = 255 - frames[610:630, 5:9, 5:9]
    moments = list(find_moments(glimpses(frames), 25))
    assert [moment.start for moment in moments] == [0, *(moment.end for moment in moments[:-1])]
    assert moments[-1].end == pytest.approx(30)
    assert all(
        1 <= moment.end - moment.start <= 4.01 and moment.start <= moment.seconds < moment.end for moment in moments
    )
    assert any(610 <= 25 * moment.seconds < 630 for moment in moments)


def test_the_command_reports_transitions_only(tmp_path):
    film = write_film(tmp_path / "=a.mp4", (9, None, 0), (1, None, 1))
    assert main(["shots", str(film), "--out", str(tmp_path / "new" / "shots.csv")]) == 0
    lines = (tmp_path / "new" / "shots.csv").read_text().splitlines()
    assert lines == ["file,first_frame,last_frame,start,end", f"{film},0,89,0.0,9.0", f"{film},90,99,9.0,10.0"]
    assert main(["shots", str(film), "--out", str(film)]) == 1


def test_times_come_from_timestamps(tmp_path):
    clip = write_clip(tmp_path / "uneven.mkv", milliseconds=[0, 40, 80, 1000, 3000])
    assert find_shots(clip)[-1].end > 3


def test_f1_on_edited_footage(shared_data):
    found = {(Path(s.file).name, s.first_frame) for s in find_shots(sorted(shared_data.glob("shots/*.mp4"))) if s.start}
    truth = list(csv.DictReader((shared_data / "shots" / "boundaries.csv").read_text().splitlines()))
    unused = set(found)
    for row in truth:
        near = {(row["video"], frame) for frame in range(int(row["first"]) - 2, int(row["last"]) + 3)}
        unused -= set(sorted(near & unused)[:1])
    assert 200 * (len(found) - len(unused)) / (len(found) + len(truth)) >= 90

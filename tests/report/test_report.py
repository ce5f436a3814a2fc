from dataclasses import replace

import numpy as np
import pytest
from clips import FRAMES, write_clip

from jaxdet import Detections, open_video
from jaxdet.report.changes import compare, most_changed_frames
from jaxdet.report.page import write_report
from jaxdet.report.run import AdaptRun

MARKUP = "<img src=x onerror=alert(1)>\"'&{{ 7*7 }}"
OBJECT, CLUTTER = [10, 10, 30, 50], [60, 10, 80, 50]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """One object, missed in frame 30 and outscored by clutter in frame 5. Scores change scale."""
    folder = tmp_path_factory.mktemp("report")
    video = open_video(write_clip(folder / "clip.mp4").rename(folder / f"{MARKUP}.mp4"))
    truth = Detections.from_arrays(range(FRAMES), [OBJECT] * FRAMES, class_id=0, class_names={0: MARKUP})
    clutter = replace(truth, xyxy=np.array([CLUTTER] * FRAMES, float), score=np.where(truth.frame == 5, 90.0, -4))
    before = Detections.concatenate(
        [replace(truth, score=np.where(truth.frame == 5, -4, 90.0))[truth.frame != 30], clutter]
    )
    before = replace(before, source_row=np.arange(len(before)))
    is_object = before.xyxy[:, 0] == OBJECT[0]
    after = replace(
        before, score=np.where(is_object, 0.9, 0.1), xyxy=before.xyxy + 3 * (is_object & (before.frame == 15))[:, None]
    )
    after = Detections.concatenate([after, truth[[30]]])
    log = [{"round": number, "positive": 9, "negative": 5, "hard": 3 - number, MARKUP: MARKUP} for number in (1, 2)]
    log += [{"round": number, "level": 1, "loss": loss} for number, loss in ((1, 2.0), (2, np.nan), (3, 1.0))]
    filters = np.random.default_rng(0).normal(size=(30, 8, 8, 3))
    stages = [("Linking", True, "it was steady"), (MARKUP, False, MARKUP)]
    return AdaptRun(
        video,
        before,
        after,
        stages,
        log,
        filters,
        truth,
        f"jaxdet adapt </pre>{MARKUP}",
        {"a": {"b": MARKUP}},
        {MARKUP: 2},
    )


def test_changes_are_judged_by_rank_and_not_by_scale(run):
    rescaled = compare(run.before, replace(run.before, score=1 / (1 + np.exp(-run.before.score))))
    assert not rescaled.shift.any() and (rescaled.shown_after == rescaled.shown_before).all()
    assert most_changed_frames(run.before, run.after, compare(run.before, run.after), 3) == [5, 15, 30]


def test_the_page_tells_what_changed_and_loads_nothing(run, tmp_path, page):
    write_report(path := tmp_path / "report.html", run)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator(".counts b").all_inner_texts() == ["1", "1", "1", "1"]
    summary = page.inner_text("#summary")
    assert "79 boxes went in and 80 came out" in summary and "to 100.0" in summary and "it was steady" in summary
    assert page.locator("#galleries figcaption b").all_inner_texts() == ["0:01.2", "0:00.2", "0:00.2"]
    assert [page.locator(f"#frames rect.{style}").count() for style in ("new", "moved", "raised", "lowered")] == [1] * 4
    assert page.locator("#accuracy polyline").count() == 2 and page.locator(".chart").count() == 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert "numpy" in page.inner_text("#repeat") and page.locator("img.filters").count() == 1


@pytest.mark.parametrize("width", [360, 1280])
def test_names_stay_text_and_nothing_overflows(run, tmp_path, page, width):
    write_report(path := tmp_path / "report.html", run)
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(path.as_uri())
    for section in ("h1", "#summary", "#galleries", "#training", "#repeat"):
        assert MARKUP in page.inner_text(section)
    assert page.locator("img[src=x], script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "boxes",
    [
        Detections.concatenate([]),
        Detections.from_arrays(0, [5, 5, 5, 5], -1),
        Detections.from_arrays([0, 39], [[-40, -40, 900, 900], [90, 60, 120, 70]], [1e300, -1e300]),
        Detections.from_arrays(range(0, 40, 2), [OBJECT] * 20, 67.5),
    ],
)
def test_degenerate_runs_still_get_a_report(run, tmp_path, boxes):
    before = replace(boxes, source_row=np.arange(len(boxes)))
    for after in (before, boxes, before[:0]):
        write_report(tmp_path / "report.html", AdaptRun(run.video, before, after, truth=run.truth))
        text = (tmp_path / "report.html").read_text()
        assert f"{len(boxes)} boxes went in and {len(after)} came out" in text and "nan," not in text

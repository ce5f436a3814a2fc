"""The search page in Chromium, against the real server on loopback."""

from queue import Queue
from threading import Thread

import pytest
from clips import write_clip
from colour_world import write_still

import jaxdet
from jaxdet.jobs import serve

expect = pytest.importorskip("playwright.sync_api").expect
MARKUP = "<img src=x onerror=alert(1)>&amp;\"' #?%20"


@pytest.fixture
def url(index, monkeypatch):
    servers, create, announced = [], serve.create_server, Queue()
    monkeypatch.setattr(serve, "create_server", lambda *a, **k: servers.append(create(*a, **k)) or servers[0])
    thread = Thread(target=jaxdet.serve_index, args=[index], kwargs={"port": 0, "announce": announced.put}, daemon=True)
    thread.start()
    yield announced.get(timeout=120)
    servers[0].trigger.pull_trigger(lambda: [channel.close() for channel in list(servers[0]._map.values())])
    thread.join(30)


@pytest.fixture
def tab(page, url):
    expect.set_options(timeout=60_000)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    expect(page.locator("#title")).to_have_text("21 shots in 18 files")
    yield page
    assert all(address.startswith((url, "data:")) for address in requests)


def search(tab, words):
    tab.get_by_label("Words to search for").fill(words)
    tab.keyboard.press("Enter")
    expect(tab.locator("#title")).to_contain_text(f"“{words}”")


def card(tab, file):
    return tab.locator("#results .card").filter(has_text=file).first


def test_search_play_and_go_back(tab, url):
    search(tab, "blue")
    assert tab.url == f"{url}?words=blue"
    card(tab, "red then blue.mp4").locator(".play").click()
    assert tab.locator("video").evaluate("v => new Promise(done => (v.ontimeupdate = () => done(v.currentTime)))") >= 4
    tab.keyboard.press("Escape")
    expect(tab.locator("video")).to_have_count(0)
    card(tab, "green1").get_by_label("More like this").click()
    expect(tab.locator("#results .file").first).to_have_text("stills/green1.png")
    expect(tab.locator("#results .box").first).to_be_visible()
    tab.go_back()
    expect(tab.locator("#results .file").first).to_contain_text("blue")


def test_mark_by_mouse_and_keyboard_undo_and_reload(tab, index):
    search(tab, "my thing")
    card(tab, "yellow2").get_by_label("Right").click()
    expect(tab.locator("#title")).to_have_text("my thing: 1 marked right, 0 wrong")
    expect(tab.locator("#results .file").first).to_contain_text("yellow")
    expect(tab.locator("#offered .card")).to_have_count(6)
    expect(tab.locator("#results .play:focus")).to_have_count(1)
    tab.keyboard.press("ArrowRight")
    tab.keyboard.press("n")
    expect(tab.locator("#title")).to_have_text("my thing: 1 marked right, 1 wrong")
    expect(tab.locator("#results .card")).to_have_count(20)
    tab.keyboard.press("u")
    expect(tab.locator("#results .card")).to_have_count(21)
    tab.reload()
    expect(card(tab, "yellow2")).to_have_attribute("data-mark", "positive")
    with tab.expect_download() as download:
        tab.get_by_text("Export marks").click()
    assert jaxdet.learn(index, download.value.path()) == [("my thing", 1, 0)]


def test_markup_stays_text(tab, index, footage):
    write_still(footage / f"{MARKUP}.png", "red")
    jaxdet.build_index(footage, index)
    search(tab, MARKUP)
    card(tab, MARKUP).get_by_label("Right").click()
    expect(tab.locator("#concepts a")).to_have_text(MARKUP)
    tab.locator("#concepts a").click()
    card(tab, MARKUP).locator(".play").click()
    expect(tab.locator("#playing")).to_have_text(f"{MARKUP}.png")
    expect(tab.locator("#screen img")).to_have_js_property("naturalWidth", 96)
    expect(tab.locator('img[src="x"]')).to_have_count(0)


def test_images_sequences_and_filters(tab, url, tmp_path):
    tab.locator("#file").set_input_files(write_still(tmp_path / "example.png", "yellow", 3))
    expect(tab.locator("#results .file").first).to_have_text("stills/yellow0.png")
    tab.goto(f"{url}?words=blue&then=red&within=1")
    expect(tab.locator("#results .time").first).to_have_text("0:00 – 0:04")
    tab.get_by_label("showing").fill("traffic light")
    tab.keyboard.press("Enter")
    expect(tab.locator("#message")).to_contain_text("No shot meets")


def test_a_moved_or_unplayable_video_still_shows_its_shot(tab, index, footage):
    write_clip(footage / "old.avi", "mpeg4")
    jaxdet.build_index(footage, index)
    (footage / "blue then red.mp4").unlink()
    tab.reload()
    for file, excuse in (("old.avi", "cannot show"), ("blue then red.mp4", "no longer in")):
        card(tab, file).locator(".play").click()
        expect(tab.locator("#excuse")).to_contain_text(excuse)
        expect(tab.locator("#screen img")).to_have_js_property("naturalWidth", 96)
        tab.get_by_text("Close").click()


def test_a_phone_does_not_scroll_sideways(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    search(tab, "red " * 30 + "disc")
    card(tab, "red0").get_by_label("Right").click()
    expect(tab.locator("#offers")).to_be_visible()
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_a_port_in_use_is_explained(url, index):
    with pytest.raises(jaxdet.JaxdetError, match="another --port"):
        jaxdet.serve_index(index, port=int(url.rstrip("/").rpartition(":")[2]))

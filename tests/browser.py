"""Debian's Chromium, driven by Playwright."""

import shutil

import pytest


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium: apt-get install chromium")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    """A fresh tab. A script error or a dialog, which is how injected markup would show, fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(str(error)))
    tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield tab
    context.close()
    assert not faults

"""A real Chromium, and a stock Firefox where a recent one is installed, for the tests of the page."""

import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

import aicprof

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIREFOX = os.environ.get("FIREFOX") or shutil.which("firefox")
OLDEST_FIREFOX = 157  # that was tried. ESR 140 lacks commands of WebDriver BiDi that Playwright sends


def pytest_generate_tests(metafunc):
    """Firefox is slow to drive, so it gets only the marked tests, unless FIREFOX_TESTS=all."""
    if "browser" in metafunc.fixturenames:
        is_marked = metafunc.definition.get_closest_marker("firefox")
        in_both = is_marked or os.environ.get("FIREFOX_TESTS") == "all"
        metafunc.parametrize("browser", ["chromium", "firefox"] if in_both else ["chromium"], indirect=True)


def firefox_version():
    told = subprocess.run([FIREFOX, "--version"], capture_output=True, text=True, check=True).stdout
    return int(re.search(r"Firefox (\d+)", told)[1])


@pytest.fixture(scope="module")
def browser(request):
    if request.param == "chromium" and not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    if request.param == "firefox" and (not FIREFOX or firefox_version() < OLDEST_FIREFOX):
        pytest.skip(f"no Firefox {OLDEST_FIREFOX} or later on PATH or in $FIREFOX")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=CHROMIUM)
        else:
            # Playwright loses a page that comes back from the cache of Back, and turns Chromium's off too.
            prefs = {"browser.sessionhistory.max_total_viewers": 0}
            yield playwright.firefox.launch(
                channel="moz-firefox", executable_path=FIREFOX, firefox_user_prefs=prefs
            )


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page. The test fails if the page logs an error or asks the network for anything."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("console", lambda message: message.type in ("error", "warning") and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: request.url.endswith("/page.html") or problems.append(request.url))

    def opened(result, in_notebook=False, lang="en"):
        (tmp_path / "page.html").write_text(
            result._repr_html_() if in_notebook else aicprof.render(result, "html", lang=lang)
        )
        page.goto((tmp_path / "page.html").as_uri())
        page.frames[-1].wait_for_selector("body[data-ready]")
        return page

    yield opened
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def gelu():
    return aicprof.analyze(aicprof.run("gelu", {"buffers": 1, "n": 131072, "cores": 2}, l2="warm"))

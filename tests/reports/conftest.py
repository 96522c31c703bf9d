"""A real Chromium, and Firefox where it is installed, for the tests of the page."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import aicprof

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    if request.param == "chromium" and not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=CHROMIUM)
        elif Path(playwright.firefox.executable_path).exists():
            yield playwright.firefox.launch()
        else:
            pytest.skip("Playwright drives only its own build of Firefox: run `playwright install firefox`")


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

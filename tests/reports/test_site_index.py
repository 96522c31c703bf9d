"""The index of a suite's site, in a real browser, for a made-up result."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from aicprof.analyzers.suite import BaseState, CaseFigures, CaseResult, Problem, SuiteResult
from aicprof.profiler.base.language import speaking
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim
from aicprof.reports.suite.site import CasePages, site_files
from aicprof.reports.suite.site_folder import SiteFolder
from aicprof.reports.suite.site_history import CommitFigures, plot_of

ODD_NAME = '</script><img src="x">/加'


def figures(time_us):
    advice = Problem("tile-size", verbatim("Use larger tiles."), Location("add.asc", 1))
    return CaseFigures("910b1", time_us, (time_us - 1, time_us + 2), 4.0, "MTE2", advice, [verbatim("Mind.")])


def commit(day, time_us, model=3, dirty=False):
    date = datetime(2026, 1, day, tzinfo=UTC)
    return CommitFigures(str(day) * 40, date, dirty, model, "suite.toml", {"slow": time_us}, [])


HISTORY = [
    commit(1, 8.0, model=2),
    commit(2, 9.0),
    commit(3, None),
    commit(4, 10.0),
    commit(5, 12.0, dirty=True),
]
CASES = [
    CaseResult(ODD_NAME, figures(1000.0), base=BaseState.NEW, is_new=True),
    CaseResult("stops", None, [Problem("fault", verbatim("It does <not> build."), is_error=True)]),
    CaseResult(
        "slow",
        figures(12.0),
        [Problem("regressions>0", verbatim("It is slower."), Location("add.asc", 1))],
        measured_us=16.0,
        base=BaseState.CHANGED,
        base_duration_us=10.0,
        changed_lines=[Location("add.asc", 2)],
    ),
    CaseResult("same", figures(9.0), base=BaseState.SAME, base_duration_us=9.0),
    CaseResult("mended", figures(20.0), base=BaseState.BROKEN, base_fault=verbatim("A race.")),
]


@pytest.fixture
def index(browser, tmp_path):
    page, problems = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda request: request.url.endswith(".html") or problems.append(request.url))

    def opened(lang="en"):
        (tmp_path / "add.asc").write_text("Add(z, x, y);\nint BUFFERS = 1; // <one>\n")
        result = SuiteResult("suite.toml", tmp_path, "main", "a" * 40, CASES, gone=["old"])
        pages = [
            CasePages(case.figures and f"report {number}", case.base_duration_us == 10 and "diff")
            for number, case in enumerate(CASES)
        ]
        with speaking(lang):
            SiteFolder(tmp_path / "site", []).write(site_files(result, pages, HISTORY))
        page.goto((tmp_path / "site/index.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield opened
    page.close()
    assert problems == []


def names(page):
    return page.locator("tbody tr:visible td:first-child b")


def test_the_index_says_what_failed_and_where_and_gives_each_figure(index):
    page = index()
    expect(page.locator("#why-stops")).to_contain_text("fault It does <not> build.")
    lines = ["add.asc:1 Add(z, x, y);", "add.asc:2 int BUFFERS = 1; // <one>"]
    expect(page.locator("#why-slow .line")).to_have_text(lines)
    expect(page.locator("tr[data-case=slow] .number")).to_have_text(
        ["12.00 11.00 to 14.00", "+20.0% base 10.00 µs", "-25.0% measured 16.00 µs", "3.00 floor 4.00 µs"],
        use_inner_text=True,
    )
    expect(page.locator("tbody tr")).to_contain_text(
        ["new", "error", "1 warning", "same", "base broken", "gone"]
    )
    page.click("#why-slow .aside")
    expect(page.locator("body")).to_have_text("diff")


def test_cases_are_sorted_and_filtered_and_back_returns_to_that_view(index):
    page = index()
    page.get_by_role("button", name="µs").press("Enter")
    expect(names(page)).to_have_text([ODD_NAME, "mended", "slow", "same", "stops", "old"])
    page.keyboard.press("Enter")
    page.fill("#search", "LARGER mte2")
    page.click("[data-only=differs]")
    expect(names(page)).to_have_text(["slow", "mended", ODD_NAME])
    names(page).last.click()
    expect(page.locator("body")).to_have_text("report 0")
    page.go_back()
    expect(names(page)).to_have_text(["slow", "mended", ODD_NAME])
    expect(page.locator("#shown")).to_have_text("3 of 6 shown")


def test_a_plot_tells_each_commit_by_keys_and_by_the_pointer(index):
    page = index()
    reading = page.locator(".reading")
    page.locator("tr[data-case=slow]").get_by_role("link", name="History").press("Enter")
    expect(reading).to_have_text("12.00 µs 55555555, 2026-01-05, with uncommitted changes")
    page.keyboard.press("ArrowLeft")
    expect(reading).to_have_text("10.00 µs 44444444, 2026-01-04")
    page.hover("figure svg")
    expect(reading).to_have_text("no time 33333333, 2026-01-03")
    page.keyboard.press("ArrowLeft")
    expect(reading).to_have_text("9.00 µs 22222222, 2026-01-02, the model changes to version 3")
    assert page.get_attribute("path.model", "d").startswith("M0.5 ")


def test_a_line_breaks_at_a_change_of_the_model_and_at_a_missing_time():
    assert plot_of("slow", HISTORY).line == "M0 100M1 75M3 50L4 0"  # 8 µs is the bottom, and 12 the top


def test_the_chinese_index_fits_a_phone(index):
    page = index("zh")
    page.set_viewport_size({"width": 390, "height": 800})
    expect(page.locator("h2")).to_have_text(["失败项", "用例", "历史"])
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

"""The page with real keys and clicks: focus, links, the way back, and what the first screen says."""

import numpy as np
from msgspec.structs import replace
from playwright.sync_api import expect

import aicprof
from aicprof import ascendc as ac
from tests.analyzers.changes.test_diff import timed
from tests.reports.rig import VECTOR_GREEN, drag, in_view, on_first
from tests.rig import CORPUS, launch, needs_corpus, ub


def tab_to(page, selector):
    """Every stop on the way must show its focus."""
    for _ in range(200):
        page.keyboard.press("Tab")
        focused = page.locator(":focus")
        assert focused.evaluate("element => getComputedStyle(element).outlineStyle") != "none"
        if focused.evaluate("(element, selector) => element.matches(selector)", selector):
            return
    raise AssertionError(f"Tab never reaches {selector}")


def test_the_search_box_takes_keys_and_tab_leaves_it(show, gelu):
    page = show(gelu)
    tab_to(page, "#search")
    whole = in_view(page)
    page.keyboard.type("adds")  # which are also keys that pan and zoom
    assert (page.input_value("#search"), in_view(page)) == ("adds", whole)
    page.keyboard.press("Tab")
    expect(page.locator("#light-critical")).to_be_focused()


def test_the_timeline_works_by_keyboard_and_the_focus_survives_folds_and_links(show, gelu):
    page = show(gelu)
    tab_to(page, ".names button:nth-last-of-type(2)")
    for is_open in ("false", "true"):
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_have_attribute("aria-expanded", is_open)
    tab_to(page, ".lanes .cover")
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#selection")).to_contain_text("aiv0 VMuls")
    tab_to(page, "#selection > :last-child a")
    page.keyboard.press("Enter")
    expect(page.locator("#selection")).to_contain_text("aiv0 MTE2DataCopyPad")
    expect(page.locator("#selection a").first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("tr.current")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("m")
    expect(page.locator("#selection")).to_contain_text("the mean of all 2 cores, aiv0 to aiv1")


def test_every_muls_says_what_it_waited_for(show, gelu):
    page = show(gelu)
    page.click("#search")
    page.keyboard.type("gelu.py:24")
    told = []
    for _ in range(int(page.locator("#matches").inner_text().split()[0])):
        page.keyboard.press("Enter")
        told.append(page.locator("#selection").text_content())
    works = [panel for panel in told if " VMuls" in panel]
    assert len(works) == 16
    assert all("waited forDataCopyPad" in panel for panel in works)


def test_a_source_line_leads_to_its_work_and_back_returns(show, gelu):
    page = show(gelu)
    line = page.locator(".listing tr", has_text="ac.exp(")
    line.scroll_into_view_if_needed()
    scrolled, whole = page.evaluate("scrollY"), in_view(page)
    line.click()
    expect(page.locator("#selection")).to_contain_text("VExp")
    page.go_back()
    expect(line).to_be_focused()
    assert (page.evaluate("scrollY"), in_view(page)) == (scrolled, whole)
    page.go_forward()
    expect(page.locator("#selection")).to_contain_text("VExp")


def test_a_clicked_bars_details_are_in_a_small_window(show):
    page = show(aicprof.run("gelu", {"buffers": 1}))
    page.mouse.click(*on_first(page, VECTOR_GREEN))
    page.evaluate("scrollTo(0, 0)")
    expect(page.locator("#selection")).to_be_in_viewport(ratio=1)


def test_every_race_is_shown_and_both_its_lines_are_linked(show):
    def racing(x):
        a, b = ub(0, 64), ub(256, 64)
        ac.data_copy(a, x, 64)
        ac.exp(b, a, 64)
        ac.data_copy(x[64:], b, 64)

    page = show(launch(racing, np.zeros(128, np.float32)))
    assert page.locator("#hazards tbody tr").count() == 2
    assert page.locator("tr.racing").count() == 3
    page.locator("#hazards a").first.click()
    expect(page.locator("tr.current")).to_contain_text("ac.data_copy(a, x, 64)")
    page.locator("tr.current a").click()
    expect(page.locator("tr.current")).to_contain_text("ac.exp(b, a, 64)")


def test_the_first_screen_says_what_each_figure_covers(show):
    analysis = aicprof.analyze(aicprof.run("streams", {"streams": 1}), price=False)
    told = show(analysis).locator(".answers").inner_text()
    assert f"The launches take {analysis.breakdown_us.computing:.2f} µs" in told
    assert "outside this time" in told
    assert "µs, and is bound by V" in told


def test_a_diff_puts_a_small_regression_first_and_opens_whole(show):
    base = {f"k{index}": [1000] for index in range(30)}
    sides = [timed(**base, small=[20, 20]), timed(**{name: [500] for name in base}, small=[20, 40])]
    shapes = [""] * 30 + [f"{'1024,' * 12}{end}" for end in (7, 8)]
    page = show(
        aicprof.diff(*(replace(side, launches=side.launches.replace(input_shapes=shapes)) for side in sides))
    )
    rows = page.locator("#by-kernel tbody tr:visible")
    expect(rows.first).to_be_in_viewport()
    expect(rows.first).to_contain_text("1024,8")
    expect(rows.first.locator(".bad")).to_have_text("regressed")
    assert rows.count() == 12
    page.get_by_role("button", name="Show all 32 rows").click()
    assert rows.count() == 32
    rows.first.locator("a").click()
    expect(page.locator("#selection")).to_contain_text("small")


def test_a_conflict_shows_which_blocks_meet_in_which_group(show):
    def strided():
        params = ac.UnaryRepeatParams(1, 8, 8, 64)  # blocks 8 rows apart, in 16 groups
        ac.relu(ub(0x10000, 512), ub(0, 4096), mask=64, repeat=8, params=params)

    cells = show(launch(strided)).locator("#bank-conflicts .diagrams tbody tr").first.locator("td")
    assert cells.all_inner_texts()[3:] == ["0 2 4 6", *[""] * 7, "1 3 5 7", *[""] * 7]


@needs_corpus
def test_of_two_ranks_the_slow_one_is_named_and_rows_lead_to_the_timeline(show):
    page = show(CORPUS / "torch-level1")
    first_screen = page.locator("header").inner_text()
    assert "rank 1 is the slow one" in first_screen
    assert "folder around" not in first_screen
    row = page.locator("#longest-kernels tr", has_text="Conv2D1").first
    row.get_by_role("link", name="Conv2D1").click()
    page.locator("#selection").get_by_text("aten::conv2d").click()
    expect(page.locator("#selection > :first-child")).to_contain_text("aten::conv2d")
    gap = page.locator("#longest-gaps tbody tr").first
    length_us = float(gap.locator("td").last.inner_text().replace(",", ""))
    gap.locator("a").click()
    assert round(in_view(page)[1] / 3) == round(length_us)
    drag(page, ".ruler", 0.2, 0.4)
    expect(page.locator("#selection")).to_be_in_viewport()


def test_an_error_stands_above_the_verdict_and_leads_to_its_line(show):
    def racing(x):
        ac.data_copy(ub(0, 64), x, 64)
        ac.exp(ub(0x1000, 64), ub(0, 64), 64)

    page = show(launch(racing, np.zeros(64, np.float32)))
    error = page.get_by_role("alert")
    expect(error).to_be_in_viewport(ratio=1)
    expect(error).to_contain_text("race")
    assert error.bounding_box()["y"] < page.locator("h1").bounding_box()["y"]
    error.locator("a[data-source]").last.click()
    expect(page.locator("tr.current")).to_contain_text("ac.exp(")

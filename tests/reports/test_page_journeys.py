"""Whole visits to each kind of page. A page is slow to open, so each test checks several things."""

import re
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import aicprof
from aicprof import ascendc as ac
from tests.analyzers.changes.test_diff import timed
from tests.profiler.importers.rig import table, write
from tests.reports.rig import drag, facts, fits_a_phone, in_view, settle
from tests.rig import CORPUS, needs_corpus

# Whether no two texts of the memory chart overlap, and none leaves it.
LABELS_ARE_CLEAR = """svg => {
  const frame = svg.getBoundingClientRect(), boxes = [...svg.querySelectorAll("text")].map(text => text.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
  return boxes.every(a => frame.left <= a.left && a.right <= frame.right && boxes.every(b => a === b || !meet(a, b)));
}"""  # noqa: E501
DEAD_LINKS = """[...document.querySelectorAll("a[href^='#']")].map(link => link.hash.slice(1))
  .filter(id => !document.getElementById(id))"""


def picked_is_seen(page):
    settle(page)
    bar, lanes, panel = (
        page.locator(name).first.bounding_box() for name in (".picked", ".lanes", "#selection")
    )
    is_in_time = bar["x"] < lanes["x"] + lanes["width"] and lanes["x"] < bar["x"] + bar["width"]
    return is_in_time and 0 < bar["y"] < min(panel["y"], page.viewport_size["height"])


@pytest.mark.firefox
def test_a_search_keeps_its_bar_in_view_and_back_brings_all_back(show, gelu):
    page = show(gelu)
    whole = in_view(page)
    page.click("#search")
    page.keyboard.type("exp ")
    expect(page.locator("#matches")).to_have_text("16 lit")
    for _ in range(2):
        page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    for _ in range(12):
        page.keyboard.press("w")
    assert picked_is_seen(page)
    zoomed, told = in_view(page), facts(page)

    def is_as_it_was():
        expect(page.locator("#matches")).to_have_text("16 lit")
        return (in_view(page), facts(page), page.input_value("#search")) == (zoomed, told, "exp ")

    page.click("#rule-double-buffering [data-timeline]")
    page.go_back()
    assert is_as_it_was()
    page.go_back()
    assert in_view(page) == whole
    page.go_forward()
    assert is_as_it_was()
    page.goto("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-ready]")
    assert is_as_it_was()
    page.reload()  # Firefox would fill the box again, with nothing lit
    page.wait_for_selector("body[data-ready]")
    assert (page.input_value("#search"), page.inner_text("#matches")) == ("", "")


@pytest.mark.firefox
def test_the_figures_of_a_range_of_the_source_and_of_the_charts_say_what_they_cover(show, gelu):
    page = show(gelu)
    start, length = in_view(page)
    drag(page, ".ruler", 0.5, 1.02)
    assert float(facts(page)["range"].split()[0]) == pytest.approx(
        gelu.duration_us - start - length / 2, rel=0.01
    )
    page.keyboard.press("Escape")
    for _ in range(3):
        page.keyboard.press("w")
    drag(page, ".ruler", 0.5, -0.15)
    assert float(facts(page)["range"].split()[0]) == pytest.approx(in_view(page)[1] / 2, rel=0.01)

    whole_us, in_lines_us, *rest_us = map(float, re.findall(r"([\d.]+) µs", page.inner_text(".totals")))
    critical_us = [float(cell or 0) for cell in page.locator(".listing td:nth-child(5)").all_inner_texts()]
    assert sum(critical_us) == pytest.approx(in_lines_us, abs=0.05)
    assert in_lines_us + sum(rest_us) == pytest.approx(whole_us, abs=0.03) == gelu.duration_us
    expect(page.locator("#roofline .key")).to_contain_text("1 gelu")
    expect(page.locator("#memory-paths svg")).to_contain_text("512 KiB")  # 131,072 floats
    assert fits_a_phone(page)
    assert page.locator("#memory-paths svg").evaluate(LABELS_ARE_CLEAR)


def test_an_empty_plan_leads_to_what_was_tried_and_to_what_holds_the_time(show):
    analysis = aicprof.analyze(aicprof.run("gelu", {"n": 131072, "cores": 16, "tile": 4096}))
    assert not analysis.plan.steps
    page, tried = show(analysis), analysis.plan.tried[0]
    page.click(".first a[href='#plan']")
    expect(page.locator("#plan")).to_be_focused()
    page.locator("#plan").get_by_role("link", name=tried.rule).first.click()
    expect(page.locator(f"#rule-{tried.rule}")).to_be_in_viewport()
    page.locator("#plan").get_by_role("link", name=str(tried.location)).first.click()
    expect(page.locator("tr.current")).to_have_attribute("data-line", str(tried.location))
    page.get_by_role("link", name="Show the critical path").click()
    expect(page.locator("#light-critical")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#light-critical")).to_be_in_viewport()
    assert page.evaluate(DEAD_LINKS) == []
    assert fits_a_phone(page)
    assert page.locator("#plan .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_wait_between_cores_names_the_other_core(show):
    @ac.kernel(mix=(1, 1))
    def handing_over():
        if ac.is_aic():
            ac.cross_core_set_flag(2, ac.PIPE_FIX, 0)
        else:
            ac.cross_core_wait_flag(0)

    page = show(aicprof.analyze(aicprof.run(lambda: handing_over[1]()), price=False))
    page.fill("#search", "CrossCoreWaitFlag")
    page.press("#search", "Enter")
    assert facts(page)["waited for"].endswith(", on aic0")


def test_a_conflict_names_its_array_beside_its_picture(show):
    page = show(
        aicprof.analyze(aicprof.run("transpose", {"rows": 128, "cols": 128, "cores": 1}), price=False)
    )
    picture = page.locator("#rule-bank-conflicts .diagrams")
    assert picture.locator("td.bad").count()
    variable = re.search("“(in_x|out_y)”", picture.inner_text())[1]
    picture.locator("a").first.click()
    expect(page.locator("tr.current")).to_contain_text(f"{variable} = pipe.queue")
    assert fits_a_phone(page)


def test_a_failed_trial_gives_the_programs_own_reason(show, folder):
    (folder / "k.py").write_text(
        "def main(tile=1):\n    print(f'{tile} does not fit')\n    raise SystemExit(1)\n"
    )
    page = show(aicprof.tune("k.py", {"tile": [64]}))
    expect(page.locator("#failed-trials")).to_contain_text("“64 does not fit”")
    expect(page.locator(".absent")).to_have_text("No chart: every trial failed.")
    assert fits_a_phone(page)


def test_each_row_of_a_diff_leads_to_the_kernel_with_its_shapes(show):
    sides = timed(add=[10, 20, 30], old=[5]), timed(add=[11, 40, 33])
    shapes = ["8", "16", "32", "4"]
    sides = [
        replace(side, launches=side.launches.replace(input_shapes=shapes[: len(side.launches)]))
        for side in sides
    ]
    page = show(aicprof.diff(*sides))
    reached = {}
    for row in page.locator("#by-kernel tbody tr").all():
        row.locator("a").click()
        told = facts(page)
        reached[row.locator("td").nth(1).inner_text()] = told["profile"], told["input shapes"], told["lasts"]
    assert reached == {
        "8": ("new", "8", "11 µs"),
        "16": ("new", "16", "40 µs"),
        "32": ("new", "32", "33 µs"),
        "4": ("base", "4", "5 µs"),
    }
    assert fits_a_phone(page)


def test_a_diff_of_jobs_shows_the_rank_that_regressed(show, tmp_path):
    def job(name, times_us):
        files = {}
        for rank, time_us in enumerate(times_us):
            run = f"{name}/rank{rank}_ascend_pt"
            files[f"{run}/profiler_info_{rank}.json"] = "{}"
            files[f"{run}/ASCEND_PROFILER_OUTPUT/kernel_details.csv"] = table(("Add", "AI_CORE", 0, time_us))
        return write(tmp_path, files) / name

    page = show(aicprof.diff(job("base", [100, 100]), job("new", [100, 300])))
    assert page.locator("#tracks h3").all_inner_texts() == ["base, rank 1", "new, rank 1"]
    assert page.locator("#by-rank a").all_inner_texts() == ["1"]
    page.get_by_role("link", name="Add on rank 1").click()
    assert (facts(page)["profile"], facts(page)["lasts"]) == ("new, rank 1", "300 µs")


@needs_corpus
def test_a_step_of_one_rank_keeps_the_verdict_and_leads_to_its_launchers_and_gaps(show):
    analysis = aicprof.analyze(CORPUS / "torch-level1", rank=1, step=50)
    page = show(analysis)
    assert "rank 1 is the slow one" in page.inner_text("h1")
    assert "--rank 1 analyses it" not in page.inner_text("#checklist")
    assert in_view(page)[1] == pytest.approx(analysis.duration_us, rel=0.011)
    expect(page.locator("#memory-paths")).to_contain_text("msprof op --aic-metrics=Memory")

    assert page.locator("#longest-kernels .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    launches, names = analysis.profile.launches, analysis.profile.spans.name
    kernels = [kernel for kernel in analysis.kernel_groups if kernel.computes]
    launchers = [Counter(names[launches.operator[kernel.launches]]) for kernel in kernels]
    cells = page.locator("#longest-kernels td:nth-child(2)")
    shown = [{line.partition(" ×")[0] for line in text.split("\n")} for text in cells.all_inner_texts()]
    assert shown == [set(counts) for counts in launchers]
    row = int(np.argmax([len(counts) for counts in launchers]))
    cells.nth(row).locator("a").last.click()
    assert next(iter(facts(page).values())) == launchers[row].most_common()[-1][0]

    page.click("#fold")
    page.evaluate("names0.scrollTop = 0")
    page.locator("#longest-gaps a").first.click()
    expect(page.locator(".names span", has_text="Stream 2")).to_be_in_viewport(ratio=1)
    labels = page.evaluate("JSON.parse(document.getElementById('page-data').textContent).timelines[0].labels")
    assert [waits for name, _, _, waits, _ in labels if name == "EVENT_WAIT"] == [True]
    assert fits_a_phone(page)

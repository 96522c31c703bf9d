"""The pages, in a real browser."""

import io

import msgspec
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import aicprof
from aicprof.reports.page import lanes
from tests.reports.rig import (
    COMMUNICATION_PURPLE,
    MTE2_BLUE,
    VECTOR_GREEN,
    bands,
    drag,
    in_view,
    on_first,
    places_of,
)
from tests.rig import CORPUS, needs_corpus

HOSTILE = "</script><img src=x onerror=window.broken=1>$$x$$"


@pytest.mark.firefox
def test_the_first_screen_says_how_long_what_bounds_it_and_what_to_do(show, gelu):
    page = show(gelu)
    answers, first = page.locator(".answers"), gelu.findings[0]
    for text in (
        f"{gelu.duration_us:.2f} µs",
        f"cold {gelu.duration_by_l2_us['cold']:.2f} µs",
        f"dirty {gelu.duration_by_l2_us['dirty']:.2f} µs",
        "warm with a benchmark loop",
        "aiv_vec_ratio",
        first.advice,
        f"gains {first.gain_us:.2f} µs",
    ):
        assert text in answers.inner_text()
    assert page.locator("#plan").bounding_box()["y"] < page.locator(".lanes").bounding_box()["y"] < 600
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert "Share of" in answers.locator("dt abbr").first.get_attribute("title")
    assert (bands(page, MTE2_BLUE), bands(page, VECTOR_GREEN)) == (2, 2)
    for chart in ("roofline", "core-balance", "ub-map", "bank-heatmap"):
        assert page.locator(f"#{chart} canvas").count()


@pytest.mark.firefox
def test_wheel_drag_keys_and_overview_move_the_view(show, gelu):
    page = show(gelu)
    whole = in_view(page)
    page.mouse.move(*on_first(page, VECTOR_GREEN))
    page.mouse.wheel(0, -600)
    start, length = in_view(page)
    assert length == pytest.approx(whole[1] / 4)
    drag(page, ".lanes", 0.6, 0.4)
    assert in_view(page) == pytest.approx([start + 0.2 * length, length], rel=0.01)
    for key, moves, grows in (("d", 1, 0), ("a", -1, 0), ("w", 1, -1), ("s", -1, 1)):
        before = in_view(page)
        page.keyboard.press(key)
        assert np.sign(np.subtract(in_view(page), before).round(6)).tolist() == [moves, grows]
    drag(page, ".overview", 0.5, 0.6)
    assert in_view(page) == pytest.approx([whole[0] + whole[1] / 2, whole[1] / 10], rel=0.01)
    page.click("#reset")
    assert in_view(page) == whole


def test_a_core_folds_and_unfolds(show, gelu):
    page = show(gelu)
    unfolded = len(places_of(page, VECTOR_GREEN))
    page.get_by_role("button", name="aiv0").click()
    assert page.locator(".names span", has_text="MTE2").count() == 1
    assert unfolded / 2 < len(places_of(page, VECTOR_GREEN)) < unfolded * 0.8
    page.click("#fold")
    assert len(places_of(page, VECTOR_GREEN)) == unfolded


@pytest.mark.firefox
def test_a_click_shows_operands_line_and_what_was_waited_for_and_leads_to_the_source(show, gelu):
    page = show(gelu)
    page.mouse.move(*on_first(page, VECTOR_GREEN))
    assert "Muls\ngelu.py:24" in page.locator("#tip").inner_text()
    page.mouse.click(*on_first(page, VECTOR_GREEN))
    panel = page.locator("#selection")
    expect(panel).to_contain_text("32 KiB at UB 0x8000")
    panel.get_by_text("DataCopyPad at gelu.py:20").click()
    expect(panel).to_contain_text("offset in GM0 B")
    panel.get_by_text("gelu.py:20", exact=True).click()
    expect(page.locator("tr.current")).to_contain_text("ac.data_copy_pad(a")
    expect(page.locator("tr.current")).to_be_in_viewport()


def test_a_dragged_range_gives_its_length_and_the_pipe_ratios_in_it(show, gelu):
    page = show(gelu)
    length = in_view(page)[1]
    drag(page, ".ruler", 0.001, 0.999)
    told = dict(
        zip(*(page.locator(f"#selection {tag}").all_inner_texts() for tag in ("small", "b")), strict=True)
    )
    assert float(told["range"].split()[0]) == pytest.approx(length, rel=0.01)
    assert float(told["aiv V"]) == pytest.approx(gelu.metrics["aiv_vec_time_us"] / length, abs=0.01)


def test_search_and_the_critical_path_light_only_their_own(show, gelu):
    page = show(gelu)
    every = len(places_of(page, VECTOR_GREEN))
    page.click("#light-critical")
    assert 0.3 * every < len(places_of(page, VECTOR_GREEN)) < 0.7 * every  # one core of the two
    page.click("#search")
    page.keyboard.type("exp")
    expect(page.locator("#matches")).to_have_text("16 lit")
    assert not len(places_of(page, MTE2_BLUE))
    page.press("#search", "Enter")
    expect(page.locator("#selection")).to_contain_text("aiv0 VExp")
    page.press("#search", "Enter")
    expect(page.locator("#selection")).to_contain_text("aiv1 VExp")


def test_the_checklist_and_the_source_lead_to_the_timeline_and_conflicts_light(show):
    page = show(aicprof.run("transpose", {"rows": 256, "cols": 256, "cores": 1}))
    page.click("#light-conflicts")
    expect(page.locator("#matches")).to_have_text("32 lit")  # 4 tiles of 8 bands
    page.click("#rule-bank-conflicts [data-source]")
    expect(page.locator("tr.current")).to_contain_text("trans_data_to_5hd")
    page.click("tr.current")
    expect(page.locator("#selection")).to_contain_text("cycles lost")
    page.click("#rule-double-buffering [data-timeline]")
    expect(page.locator("#selection")).to_contain_text("from transpose.py:17")
    expect(page.locator("#selection")).to_be_in_viewport()


@pytest.mark.firefox
def test_light_and_dark(show, gelu):
    page, brightness = show(gelu), []
    for _ in range(2):
        brightness.append(np.array(Image.open(io.BytesIO(page.screenshot())).convert("L")).mean())
        page.click("#theme")
    assert brightness[0] > 200 > 80 > brightness[1]


@pytest.mark.firefox
def test_text_from_a_users_file_stays_text(show, gelu):
    profile = gelu.profile
    hostile = msgspec.structs.replace(
        profile,
        source=msgspec.structs.replace(profile.source, name=HOSTILE),
        launches=profile.launches.replace(name=[HOSTILE]),
        labels=profile.labels.replace(name=[HOSTILE] * len(profile.labels)),
        files=dict.fromkeys(profile.files, f"{HOSTILE}\n" * 99),
    )
    page = show(hostile)
    page.mouse.click(*on_first(page, MTE2_BLUE))
    for selector in (
        "#tip",
        "#selection",
        ".origin",
        "#rule-double-buffering code",
        "tr.current",
        "#roofline-and-floor",
    ):
        assert HOSTILE in page.locator(selector).text_content()
    assert (page.evaluate("window.broken"), page.locator("img").count()) == (None, 0)


def test_many_events_are_merged_in_view_and_zoom_down_to_single_ones(show):
    profile = aicprof.run("add", {"n": 1 << 20, "tile": 128, "cores": 1})
    page = show(aicprof.analyze(profile, price=False))
    assert (
        page.evaluate("Bokeh.documents[0].get_model_by_name('lanes0 bars').get_length()")
        < 3000
        < len(profile.events) / 20
    )
    page.locator(".lanes").first.hover()
    page.mouse.wheel(0, -3000)
    page.mouse.click(*on_first(page, MTE2_BLUE))
    expect(page.locator("#selection")).to_contain_text("256 B at GM")


def test_what_is_left_out_is_said(show, gelu, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_BARS", 100)
    assert "only the 100 longest" in show(gelu).locator("#timeline").inner_text()
    page = show(aicprof.run("gelu", level="task"))
    assert "--level instruction" in page.get_by_text("No Bank heatmap").inner_text()


def test_a_diff_shows_both_timelines_on_one_axis_and_what_changed(show, gelu):
    page = show(aicprof.diff(gelu, aicprof.run("gelu", {"buffers": 2, "n": 131072, "cores": 2}, l2="warm")))
    assert "less time" in page.locator("h1").inner_text()
    assert "0 to " in page.locator(".names span", has_text="global memory").first.inner_text()
    assert "V waits" in page.locator("#by-cause-of-waiting").inner_text()
    before = [places_of(page, VECTOR_GREEN, side)[:, 0].max() for side in (0, 1)]
    assert before[1] < before[0]
    drag(page, ".overview", 0, 0.1)
    assert [len(places_of(page, VECTOR_GREEN, side)) for side in (0, 1)] == [0, 0]  # both are still starting


@pytest.mark.firefox
def test_a_notebook_shows_the_page_and_a_sweep_has_a_plot(show, gelu):
    assert "(simulated)" in show(gelu.profile, in_notebook=True).frames[1].locator("h1").inner_text()
    assert show(aicprof.tune("gelu", {"buffers": [1, 2]})).locator("#sweep canvas").count()


@needs_corpus
def test_a_real_profile_draws_its_tasks_and_its_tables_sort(show):
    page = show(CORPUS / "torch-level1/rank0_ascend_pt")
    page.click("#search")
    page.keyboard.type("hcom_allReduce__586_0_1")
    page.press("#search", "Enter")
    assert len(places_of(page, COMMUNICATION_PURPLE)) > 5_000
    assert "0.6207" in page.locator("#pipe-use").inner_text()
    for falls in (True, False):
        page.locator("#longest-kernels").get_by_role("button", name="count").click()
        counts = [*map(int, page.locator("#longest-kernels td:nth-child(4)").all_inner_texts())]
        assert counts == sorted(counts, reverse=falls) != counts[::-1]

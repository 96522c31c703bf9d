"""The page of a run with --patch, in a real browser."""

import pytest
from playwright.sync_api import expect

import aicprof
from aicprof.analyzers.timeline.counter_tracks import counter_tracks
from aicprof.examples import example_files
from tests.reports.rig import MTE2_BLUE, fits_a_phone, places_of

HOSTILE = "</code><img src=x onerror=window.broken=1>"


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    path = tmp_path_factory.mktemp("patch") / "kernel.py"
    text = (
        example_files()["add"]
        .read_text()
        .replace("1048576", "131072")
        .replace("cores: int = 8", "cores: int = 2")
    )
    launch = "    add[cores](x, y, z, tile, buffers)\n"
    text = text.replace(launch, launch + "    add[cores](x[:4096], y[:4096], z[:4096], tile, buffers)\n")
    path.write_text(
        text.replace("buffers: int = 2", "buffers: int = 1").replace("-> None:\n", f"-> None:  # {HOSTILE}\n")
    )
    return aicprof.patch(path)


@pytest.mark.firefox
def test_the_page_has_the_patch_beside_the_source_and_both_timelines(show, patched):
    page = show(patched)
    page.locator("nav a[href='#patch']").click()
    assert patched.patch.checked in page.locator("#patch").inner_text()
    row = page.locator("#patch-lines tr", has=page.locator("del", has_text="def main"))
    assert "buffers: int = 1" in row.locator("del").inner_text()
    assert "buffers: int = 1" not in row.locator("ins").inner_text()
    assert HOSTILE in row.locator("ins").inner_text()

    assert "1" in row.locator("del mark").all_inner_texts()
    assert all(word.isdigit() for word in row.locator("mark").all_inner_texts())
    assert "git apply" in page.locator("#patch kbd").all_inner_texts()

    with page.expect_download() as saving:
        page.get_by_text("Save the patch").click()
    assert saving.value.path().read_bytes() == patched.patch.diff

    assert page.locator("#tracks h3").all_inner_texts() == ["original", "patched"]
    original_end, patched_end = (places_of(page, MTE2_BLUE, side)[:, 0].max() for side in (0, 1))
    assert patched_end < original_end

    scales = page.locator(".names span", has_text="global memory").all_inner_texts()
    highest = max(
        counter_values.max()
        for profile in (patched.profile, patched.patch.profile)
        for name, _, counter_values in counter_tracks(profile)
        if "global memory" in name
    )
    shown = [float(scale.rpartition(" to ")[2].replace(",", "")) for scale in scales]
    assert shown == pytest.approx([highest, highest], rel=0.005)

    row.locator("a").click()
    expect(page.locator(".listing .current")).to_contain_text("buffers: int = 1")
    page.locator(".listing [data-timeline]").first.click()
    expect(page.locator("#selection")).to_contain_text("original")
    page.locator("#longest-kernels a[data-show]").first.click()
    expect(page.locator("#selection")).to_contain_text("original")

    assert fits_a_phone(page)
    old, new = (row.locator(f"td.{side}").last.bounding_box() for side in ("del", "ins"))
    assert old["y"] < new["y"]
    assert new["x"] + new["width"] <= 390

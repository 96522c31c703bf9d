"""The page of a million events, in headless Chromium."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import aicprof
from benchmarks.speed.measuring import Row, seconds
from benchmarks.speed.profiles import long_timeline

_EVENTS = 1_000_000


def rows(folder: Path) -> Iterator[Row]:
    simulated = aicprof.run("add", {"n": 128 * 340_000, "tile": 128, "cores": 48})
    assert (simulated.events.end_ps > simulated.events.start_ps).sum() >= _EVENTS
    for name, profile in (
        ("simulated", simulated),
        ("measured", aicprof.load(long_timeline(folder, _EVENTS))),
    ):
        aicprof.report(aicprof.analyze(profile, price=False), path := folder / "page.html")
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            taken, size = seconds(partial(_open, page, path)), path.stat().st_size / 1e6
        yield Row(f"Page of a million {name} events: usable, to 5 s", f"{taken:.1f} s", taken / 5, 1)
        yield Row("Its size, to 30 MB", f"{size:.1f} MB", size / 30, 1)


def _open(page: Page, path: Path) -> None:
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")

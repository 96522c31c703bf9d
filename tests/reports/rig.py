"""Looks at a page, and moves on it, as a person does."""

import io
import re

import numpy as np
from PIL import Image

CHINESE = re.compile(r"[\u4e00-\u9fff]")
MTE2_BLUE, VECTOR_GREEN, COMMUNICATION_PURPLE = (0, 114, 178), (0, 158, 115), (140, 107, 177)


def settle(page):
    page.evaluate(
        "new Promise(done => setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(done)), 80))"
    )


def fits_a_phone(page):
    """Whether the page, in a window 390 px wide, has no sideways scroll."""
    page.set_viewport_size({"width": 390, "height": 800})
    settle(page)
    return page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def facts(page):
    """The panel below the timeline, as a dict."""
    pairs = "[...selection.children].map(fact => [...fact.children].map(part => part.textContent))"
    return dict(page.evaluate(pairs))


def in_view(page):
    settle(page)
    return page.evaluate("(r => [r.start, r.end - r.start])(Bokeh.documents[0].get_model_by_name('time'))")


def places_of(page, colour, side=0):
    """Page coordinates of the timeline's pixels that have this colour."""
    settle(page)
    plot = page.locator(".lanes").nth(side)
    pixels = np.array(Image.open(io.BytesIO(plot.screenshot())).convert("RGB")).astype(int)
    box = plot.bounding_box()
    return np.argwhere((abs(pixels - colour) < 4).all(axis=2))[:, ::-1] + np.array([box["x"], box["y"]])


def bands(page, colour, side=0):
    return np.count_nonzero(np.diff(np.unique(places_of(page, colour, side)[:, 1])) > 5) + 1


def on_first(page, colour):
    places = places_of(page, colour)
    return places[places[:, 1] == places[0, 1] + 1][5].tolist()


def drag(page, selector, start, end):
    page.locator(selector).first.scroll_into_view_if_needed()
    box = page.locator(selector).first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=3)
    page.mouse.up()

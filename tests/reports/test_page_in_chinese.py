"""A Chinese page, in a real browser."""

from playwright.sync_api import expect

from tests.reports.rig import CHINESE, VECTOR_GREEN, drag, on_first


def test_the_page_and_its_charts_are_chinese_and_keep_their_anchors(show, gelu):
    page = show(gelu, lang="zh")
    assert page.locator("html").get_attribute("lang") == "zh-CN"
    labels = page.locator("nav a, .answers h2, .toolbar button, .status").all_text_contents()
    assert {bool(CHINESE.search(label)) for label in labels} == {True}
    expect(page.locator("#plan h2")).to_have_text("优化计划")
    expect(page.locator("#rule-races .status")).to_have_text("通过")
    expect(page.locator(".first a[href='#plan']")).to_have_text("完整的优化计划")
    expect(page.locator(".legend")).to_contain_text("等待")
    axis_labels = page.evaluate("[...Bokeh.documents[0].all_models].map((model) => model.axis_label)")
    assert "每字节运算次数" in axis_labels
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280


def test_the_timeline_answers_in_chinese(show, gelu):
    page = show(gelu, lang="zh")
    panel = page.locator("#selection")
    page.mouse.click(*on_first(page, VECTOR_GREEN))
    expect(panel).to_contain_text("32 KiB，位于 UB 0x8000")
    expect(panel).to_contain_text("等待对象DataCopyPad（gelu.py:20）")
    drag(page, ".ruler", 0.2, 0.4)
    expect(panel).to_contain_text("aiv0 至 aiv1 共 2 个核的平均值")
    page.fill("#search", "exp")
    expect(page.locator("#matches")).to_have_text("已高亮 16 个")  # 8 tiles on each of 2 cores
    page.click("#rule-double-buffering [data-timeline]")  # the line that declares a buffer
    expect(panel).to_contain_text("声明于 gelu.py:")

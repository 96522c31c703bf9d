"""What Python works out for the page. These tests need no browser."""

from itertools import combinations

import pytest
from msgspec.structs import replace

import aicprof
from aicprof.examples import add, gelu
from aicprof.reports.page import memory_chart, source_view
from aicprof.reports.page.patch_view import NumberedLine, pieces
from aicprof.reports.page.roofline import label_offsets
from aicprof.reports.templating import with_commands


@pytest.mark.parametrize(
    ("old", "new", "marked"),
    [
        ("constexpr int TILE = 128, N = 2;", "constexpr int TILE = 1280, N = 2;", ["128"]),
        ("PipeBarrier<PIPE_ALL>();", "PipeBarrier<PIPE_V>();", ["PIPE_ALL"]),
        ("PipeBarrier<PIPE_ALL>();", "x = y", []),
        ("PipeBarrier<PIPE_ALL>();", None, []),
    ],
)
def test_only_the_words_that_a_patch_changes_are_marked(old, new, marked):
    found = pieces(NumberedLine(1, old), new and NumberedLine(1, new))
    assert "".join(text for text, _ in found) == old
    assert [text for text, differs in found if differs] == marked


def test_commands_and_options_are_set_as_code_and_stay_text():
    assert with_commands("Use `a > <b>`, -D n=1.5 or --l2. A well--known <i>.") == (
        "Use <kbd>a &gt; &lt;b&gt;</kbd>, <kbd>-D n=1.5</kbd> or <kbd>--l2</kbd>. A well--known &lt;i&gt;."
    )


@pytest.mark.parametrize("points", [[0, 9, -25 + 12j], [0, 13j, 26j], [0, 14, 28, 42, 56]])
def test_each_number_of_the_roofline_is_nearest_to_its_own_point(points):
    for point, offset in zip(points, label_offsets(points), strict=True):
        assert min(points, key=lambda other: abs(point + offset - other)) == point


def test_the_numbers_of_points_in_one_place_do_not_cover_one_another():
    assert min(abs(one - other) for one, other in combinations(label_offsets([0j] * 5), 2)) > 10


def test_a_memory_chart_says_which_launches_and_kernels_it_covers(monkeypatch):
    def program():
        gelu.main(n=65536, cores=1)
        gelu.main(n=65536, cores=1)
        add.main(n=8192, cores=1)

    analysis = aicprof.analyze(aicprof.run(program), price=False)
    of_gelu, of_add = memory_chart.memory_charts(analysis)
    assert of_gelu.summary.startswith("2 launches together")
    assert of_add.summary.startswith("1 launch,")
    assert ("L2 → UB (MTE2)", "512 KiB") in [row[:2] for row in of_gelu.table.rows]  # 2 × 65,536 floats
    fullest = max(of_gelu.table.rows, key=lambda row: float(row[3].removesuffix("%")))
    assert of_gelu.summary.endswith(f"is {fullest[3]}, on {fullest[0]}.")
    assert memory_chart.kernels_left_out(analysis, 2) is None
    monkeypatch.setattr(memory_chart, "_MOST_KERNELS", 1)
    assert "1 of 2 kernels are shown" in aicprof.render(analysis, "html")


def test_a_long_file_in_which_no_line_has_a_cost_is_not_listed():
    profile = aicprof.run("add", {"n": 4096})
    long_file = {"host.cpp": "int a;\n" * (source_view.MOST_LINES + 1)}
    analysis = aicprof.analyze(replace(profile, files=profile.files | long_file))
    assert [*source_view.listings(analysis)] == ["add.py"]

"""Where a Triton kernel's file sets a value. Nothing is compiled here."""

from pathlib import Path

import pytest

from aicprof.patches.diffs import edited
from aicprof.patches.rewriting import NoPatchError
from aicprof.patches.triton.kernel_file import TritonFile

KERNEL = """\
{before}
@triton.jit
def add(x, n, BLOCK: tl.constexpr{default}, ROWS: tl.constexpr = 1):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK) + tl.arange(0, WIDTH)

def host(x, n, size=512):
    {host}
"""


def file_with(before="", default="", host="pass"):
    return KERNEL.format(before=before, default=default, host=host)


def source_of(text, rows=1):
    return TritonFile(Path("k.py"), text, "add", {"BLOCK": 512, "ROWS": rows})


def with_block_of_2048(text, is_given=False, rows=1):
    own, at_launches = source_of(text, rows).edits("BLOCK", 512, 2048, is_given=is_given)
    return edited(text, [*own, *at_launches])


@pytest.mark.parametrize(
    "parts",
    [
        {"default": " = <512>"},
        {"before": "SIZE = <1 << 9>  # 块", "default": " = SIZE"},
        {"before": "@triton.heuristics({'BLOCK': lambda a: min(<512>, a['n'])})"},
        {"before": "@autotune([Config({'BLOCK': 512, 'ROWS': 2}), Config({'BLOCK': <512>, 'ROWS': 1})])"},
        {"before": "ALL = [Config(dict(BLOCK=b)) for b in (256, <512>)]\n@triton.autotune(configs=ALL)"},
        {"default": " = <512>", "host": "'块'; add[(triton.cdiv(n, <512>),)](x, n)"},
    ],
)
def test_a_value_is_changed_where_the_kernel_gets_it(parts):
    assert_only_the_marked_change(file_with(**parts), is_given=False)


@pytest.mark.parametrize(
    "host",
    [
        "add[(8,)](x, 512, BLOCK=<512>)",
        "add[(triton.cdiv(n, <256>),)](x, n, <256>)",
        "block, other = <512>, 512; grid = (triton.cdiv(n, block),); add[grid](x, n, BLOCK=block)",
        "add[1](x, n, BLOCK=<512>); add[1](x, n, BLOCK=64)",
        "kernel = aicprof.load_kernel(__file__, 'add'); kernel[1](x, n, BLOCK=<512>)",
        "add[(triton.cdiv(n, 512),)](x, n, BLOCK=triton.next_power_of_2(n))",
    ],
)
def test_a_given_value_is_changed_at_the_launch_and_not_in_the_default(host):
    assert_only_the_marked_change(file_with(default=" = 512", host=host), is_given=True)


def assert_only_the_marked_change(marked, is_given):
    before = after = marked
    for literal in ("512", "256", "1 << 9"):
        before, after = before.replace(f"<{literal}>", literal), after.replace(f"<{literal}>", "2048")
    assert with_block_of_2048(before, is_given) == after


def test_a_grid_that_rounds_up_by_hand_follows():
    patched = with_block_of_2048(file_with(host="add[((n + 511) // 512,)](x, n, size)"), is_given=True)
    assert "size=2048" in patched
    assert "(n + 2047) // 2048" in patched


def test_a_heuristic_that_computes_the_value_gets_a_bound():
    text = file_with("@triton.heuristics({'BLOCK': lambda a: a['n'] // 2})")
    assert "lambda a: max(a['n'] // 2, 2048)}" in with_block_of_2048(text)


def test_another_block_of_the_same_size_stays():
    host = "m, k = 512, 512; add[(cdiv(n, m), cdiv(n, k))](x, n, m, k)"
    assert "m, k = 2048, 512;" in with_block_of_2048(file_with(host=host), is_given=True, rows=512)


@pytest.mark.parametrize("host", ["add[(cdiv(n, 512),)](x, n, 512, 512)", "add[1](x, n, size, size)"])
def test_a_number_that_may_be_another_blocks_too_is_not_edited(host):
    with pytest.raises(NoPatchError, match="BLOCK cannot be told from another value"):
        with_block_of_2048(file_with(host=host), is_given=True, rows=512)


def test_a_constant_of_the_module_is_changed_there():
    text = file_with("WIDTH = tl.constexpr(64)")
    source = source_of(text)
    assert source.module_constants() == {"WIDTH": 64}
    assert edited(text, source.of_module_constant("WIDTH", 128)) == text.replace("64", "128")
    assert (source.steps_by("BLOCK"), source.steps_by("WIDTH")) == (True, False)


def test_one_axis_of_a_written_grid_is_changed():
    text = file_with(host="grid = (8, 8); add[grid](x, n)")
    assert "grid = (8, 48)" in edited(text, source_of(text).in_grids(1, 8, 48))

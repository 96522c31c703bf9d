"""What is read from the Python of a Triton kernel. Nothing here is compiled."""

import textwrap

import pytest

from aicprof.analyzers.kernels.triton_source import BlockStep, TritonSource, Work
from aicprof.analyzers.rules.triton.elements import cause_and_advice
from aicprof.profiler.base.location import Location

pytestmark = pytest.mark.quick


def source_of(body, lines_that_ran=range(99), helper=""):
    text = f"def k(x, wide, n, BLOCK, N):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n{helper}"
    has_run = {Location("k.py", line) for line in lines_that_ran}
    return TritonSource({"k.py": text}, "k", ["BLOCK", "N"], {"wide": "int64:64"}, has_run)


@pytest.mark.parametrize(
    ("body", "found"),
    [
        (
            "tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))",
            [("BLOCK", BlockStep.PROGRAM, False)],
        ),
        (
            "at = tl.program_id(0) * N + tl.arange(0, N)\ntl.load(x + at, at < n)",
            [("N", BlockStep.PROGRAM, True)],
        ),
        ("tl.load(x + tl.program_id(0) * N + tl.arange(0, N))", []),  # the length of a row
        ("for row in range(n):\n tl.load(x + row * N + tl.arange(0, N))", []),
        ("for at in range(0, n, N):\n tl.load(x + at + tl.arange(0, N))", [("N", BlockStep.OWN_LOOP, False)]),
        (
            "for b in range(tl.program_id(0), tl.cdiv(n, N), tl.num_programs(0)):\n"
            " tl.load(tl.make_block_ptr(x, (n,), (1,), (b * N,), (N,), (0,)), boundary_check=(0,))",
            [("N", BlockStep.GRID_LOOP, True)],
        ),
        (  # each block has a scale of its own
            "for at in range(0, n, BLOCK):\n v = tl.load(x + at + tl.arange(0, BLOCK))\n"
            " tl.store(x + at + tl.arange(0, BLOCK), v / tl.max(v))",
            [],
        ),
        (
            "at = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK))[:, None] * N + tl.arange(0, N)[None, :]\n"
            "v = tl.load(x + at)\ntl.store(x + at, v / v.sum(axis=-1)[:, None])",
            [("BLOCK", BlockStep.PROGRAM, False)],
        ),
    ],
)
def test_a_block_size_is_a_constexpr_that_only_cuts_the_data(body, found):
    assert source_of(body).block_sizes == found


def test_a_branch_that_did_not_run_has_no_block_size():
    body = "if N:\n for at in range(0, n, BLOCK):\n  tl.load(x + at + tl.arange(0, BLOCK))"
    assert source_of(body).block_sizes
    assert not source_of(body, lines_that_ran=[1]).block_sizes


@pytest.mark.parametrize(
    ("line", "work", "cause"),
    [
        ("tl.load(x + index)", Work.ACCESS, "tl.load goes element by element, as its index is itself loaded"),
        (
            "tl.store(x + at % n, 0)",
            Work.ACCESS,
            "tl.store goes element by element, as its offsets come from",
        ),
        ("tl.store(x + at, 0, index > 0)", Work.ACCESS, "its mask is not one range"),
        ("tl.load(x + tl.load(x) + at, mask=at < n)", Work.ACCESS, "its offsets are not contiguous"),
        ("index // n", Work.DIVISION, "divides integers"),
        ("index > n", Work.COMPARISON, "compares integers"),
        ("index * index", Work.ARITHMETIC, "computes on int64"),
        ("tl.cumsum(at, 0)", Work.SCAN, "does tl.cumsum"),
    ],
)
def test_the_cause_of_scalar_work_follows_from_where_its_operands_come_from(line, work, cause):
    source = source_of(f"at = tl.arange(0, N)\nindex = tl.load(wide + at)\n{line}")
    *_, operation = (found for found in source.operations[Location("k.py", 4)] if found.work is work)
    assert cause in cause_and_advice(operation)[0]


def test_an_index_is_followed_into_a_function_that_the_kernel_calls():
    source = source_of(
        "pick(x, tl.load(x + tl.arange(0, N)))", helper="def pick(p, i):\n return tl.load(p + i)"
    )
    assert "itself loaded" in cause_and_advice(source.operations[Location("k.py", 4)][-1])[0]


def test_a_trace_without_the_source_has_no_block_size():
    assert not TritonSource({"k.py": "def ("}, "k", ["BLOCK"], {}, set()).block_sizes


@pytest.mark.parametrize(
    ("loop", "shares"),
    [
        ("range(pid, n, grid)", True),
        ("range(pid * (n // grid), (pid + 1) * (n // grid))", True),
        ("range(grid, n)", False),  # it pads what comes after the last program's row
        ("range(pid, n)", False),
    ],
)
def test_only_a_loop_by_the_id_and_the_grid_shares_the_work(loop, shares):
    body = f"pid = tl.program_id(0)\ngrid = tl.num_programs(0)\nfor row in {loop}:\n tl.store(x + row, 0)"
    assert source_of(body).shares_work_by_grid == shares


@pytest.mark.parametrize("use", ["tl.cdiv(N, 16)", "at < N", "BLOCK < N"])
def test_a_constexpr_that_is_also_a_size_of_the_data_is_no_block_size(use):
    assert not source_of(
        f"at = tl.program_id(0) * N + tl.arange(0, N)\ntl.load(x + at, at < n)\n{use}"
    ).block_sizes


def test_a_block_size_may_step_by_an_addition():
    body = "at = 0\nfor _ in range({}):\n tl.load(x + at + tl.arange(0, N))\n at += N"
    assert source_of(body.format("tl.cdiv(n, N)")).block_sizes == [("N", BlockStep.OWN_LOOP, False)]
    assert not source_of(body.format("n")).block_sizes  # N is the length of a row


@pytest.mark.parametrize(
    ("loop", "trips"),
    [
        ("for at in range(0, 2 * n, BLOCK):\n pass", 4),
        ("for at in range(tl.cdiv(n, BLOCK)):\n at * BLOCK", 2),
        ("tl.program_id(0) * BLOCK + tl.arange(0, BLOCK) < n", 2),
        ("for at in range(0, tl.load(x), BLOCK):\n pass", None),
        ("if tl.load(x):\n n = 8\nfor at in range(0, n, BLOCK):\n pass", None),
    ],
)
def test_the_number_of_blocks_follows_from_the_arguments(loop, trips):
    text = f"def k(x, n, BLOCK):\n{textwrap.indent(loop, '    ')}"
    source = TritonSource({"k.py": text}, "k", ["BLOCK"], {"n": "100", "BLOCK": "64"}, set())
    assert source.most_blocks("BLOCK") == trips

"""Advice on a Triton kernel names only what its Python can change. Most programs here are made by hand."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof.analyzers.checklist.findings import RULES
from aicprof.analyzers.rules.rule import Status
from aicprof.analyzers.rules.triton import JUDGES
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.tiling import ScaleTiles, SetBlocks
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import Source
from aicprof.profiler.model.program import (
    Block,
    Buffer,
    Flag,
    Form,
    Launch,
    Operand,
    Program,
    Rewrites,
    with_addresses,
)
from aicprof.profiler.model.scalar_work import WorkDone
from aicprof.profiler.model.triton_call import TritonCall
from aicprof.profiler.simulation import simulate_program
from aicprof.profiler.triton.recorded import in_tritons_terms
from aicprof.reports.sarif import results_of

SOURCE = """import triton, triton.language as tl
@triton.jit
def copy(x, y, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + at, mask=at < n)
    tl.store(y + at, v, mask=at < n)
@triton.jit
def looped(x, y, n, BLOCK: tl.constexpr):
    for pid in range(tl.program_id(0), 512, tl.num_programs(0)):
        at = pid * BLOCK + tl.arange(0, BLOCK)
        tl.store(y + at, tl.load(x + at, mask=at < n), mask=at < n)
"""
OF_ASCEND_C = re.compile(
    r"SetFlag|WaitFlag|PipeBarrier|SyncAll|DataCopy|Brcb|GetValue|queue|tiling\.|Vendor's"
)
UB_BYTES = 192 * 1024


def copying(programs, planned_bytes=4096, store_step=4096, stored=None, has_flag=True):
    """`copy` with BLOCK=1024 on float32, as the front end records it."""
    kernel, load, store = (Location("k.py", line) for line in (3, 5, 6))
    buffers = (
        Buffer("global", verbatim("x"), Memory.GM, 0, 1 << 24),
        Buffer("global", verbatim("y"), Memory.GM, 1 << 24, 1 << 24),
        Buffer("static", verbatim("VECCALC"), Memory.UB, 0, UB_BYTES),
    )

    def whole(buffer, **use):
        return Operand("dst" if "writes" in use else "src", buffer, span=4096, size_bytes=4096, **use)

    flag, to_y = Flag(Pipe.MTE2, Pipe.MTE3, 0), replace(whole(1, writes=True), **(stored or {}))
    loading, storing = (whole(2, writes=True), whole(0, reads=True)), (to_y, whole(2, reads=True))
    forms = (
        Form(Kind.COPY, "DataCopyPad", Pipe.MTE2, loading, repeats=1, path="gm_to_ub", location=load),
        Form.of(Kind.SET_FLAG, Pipe.MTE2, flag=flag, location=load),
        Form.of(Kind.WAIT_FLAG, Pipe.MTE3, flag=flag, location=store),
        Form(Kind.COPY, "DataCopyPad", Pipe.MTE3, storing, repeats=1, path="ub_to_gm", location=store),
        Form.of(Kind.PIPE_BARRIER, None, location=kernel),
    )
    order, tables, blocks = np.array([0, 1, 2, 3, 4] if has_flag else [0, 3, 4]), CodeTables(), []
    for index in range(programs):
        offsets = np.array([index * 4096, 0, 0, index * store_step, 0])[order]
        code, addresses = tables.add(order, offsets, WorkDone(), with_addresses(forms, buffers))
        start = index * len(order)
        blocks.append(Block(CoreKind.VECTOR, index, start, start + len(order), (2,), code, addresses))
    launch = Launch("copy", kernel, tuple(blocks), triton=TritonCall((programs, 1, 1), "on", {"BLOCK": 1024}))
    program = Program((launch,), tuple(tables.codes), tuple(tables.addresses), forms, buffers, False, "cold")
    return in_tritons_terms(program, {Memory.UB: planned_bytes})


def analysed(program, text=SOURCE, params=()):
    source = Source(format="aicprof", name="copy", simulated=True, params=dict(params))
    return aicprof.analyze(simulate_program(program, load_chip("910b1"), source, {"k.py": text}))


def launched(program, grid, **constexprs):
    (launch,) = program.launches
    return replace(program, launches=(replace(launch, triton=TritonCall(grid, "on", constexprs)),))


def finding(analysis, rule):
    return next(found for found in analysis.findings if found.rule == rule)


@pytest.fixture(scope="module")
def many_programs():
    return analysed(copying(512))


def test_each_rule_for_triton_has_the_name_of_a_rule():
    assert JUDGES.keys() < {rule.name for rule in RULES}


def test_small_blocks_are_told_the_constexpr_and_its_new_value(many_programs):
    change = many_programs.estimates["tile-size"].best.change
    assert change.constexpr == "BLOCK"
    assert change.growth in (4, 8, 16, 32)  # 4 KiB fits into UB 48 times
    assert f"Set BLOCK to {1024 * change.growth}," in finding(many_programs, "tile-size").advice


def test_more_programs_than_cores_are_told_to_loop_over_the_grid(many_programs):
    found = finding(many_programs, "core-count")
    assert "The grid has 512 programs, and the chip has 48 Vector cores." in found.evidence
    assert "range(tl.program_id(0), 512, tl.num_programs(0))" in found.advice
    assert found.gain_basis == "simulated"


def test_a_kernel_that_reads_the_grid_but_does_not_loop_over_it_is_not_told_only_to_shrink_it():
    program = copying(96)
    (launch,) = program.launches
    launch = replace(launch, triton=replace(launch.triton, reads_grid=True))
    advice = finding(analysed(replace(program, launches=(launch,))), "core-count").advice
    assert "put the kernel's body into the loop" in advice
    assert "the former grid in place of tl.num_programs" in advice


def test_what_the_compiler_decides_neither_passes_nor_is_a_step(many_programs):
    for rule in ("synchronisation", "bank-conflicts", "fusable-calls", "repeated-masks", "l2-bypass"):
        assert finding(many_programs, rule).status is Status.UNKNOWN
    assert {step.rule for step in many_programs.plan.steps} <= JUDGES.keys()
    assert "The compiler decides: synchronisation," in aicprof.render(many_programs, short=True)


def test_no_advice_names_a_call_of_ascend_c(many_programs):
    findings = (f"{found.evidence} {found.advice}" for found in many_programs.findings)
    texts = (
        aicprof.render(many_programs, short=True),
        *findings,
        *(result.text for result in results_of(many_programs)),
    )
    assert not OF_ASCEND_C.findall(" ".join(texts))


def test_the_compilers_plan_of_ub_limits_the_block_size():
    analysis = analysed(copying(512, planned_bytes=UB_BYTES // 2))
    assert "take 96 KiB of UB (50%)" in finding(analysis, "buffer-use").evidence
    assert "Set BLOCK to 2048," in finding(analysis, "tile-size").advice


@pytest.mark.parametrize(
    ("change", "programs", "block", "ub_bytes"),
    [(SetBlocks(48), 48, 1024, 2 * 4096), (ScaleTiles(4, "BLOCK"), 25, 4096, 4 * 4096)],
)
def test_a_change_moves_the_same_bytes_with_no_race(change, programs, block, ub_bytes):
    editor = Editor(copying(100), load_chip("910b1"))
    change.apply(editor)
    program = editor.program()
    call, analysis = program.launches[0].triton, analysed(program)
    assert (call.grid, call.constexprs) == ((programs, 1, 1), {"BLOCK": block})
    assert program.buffers[2].size_bytes == ub_bytes
    assert [traffic.distinct_bytes for traffic in analysis.kernel_groups[0].traffic.values()] == [409600] * 2
    assert analysis.profile.hazards == ()


def test_a_store_with_a_stride_is_named_with_its_line():
    pieces = {"size_bytes": 4, "repeats": 1024, "stride": 8, "span": 8188}
    found = finding(analysed(copying(4, store_step=8192, stored=pieces)), "shape")
    assert found.location == "k.py:6"
    assert "tl.store moves 1,024 pieces of 4 B, which lie 8 B apart" in found.evidence
    assert "has a stride" in found.advice


def test_programs_that_store_the_same_elements_are_told_what_triton_offers():
    program = copying(2, store_step=0)
    (race,) = analysed(replace(program, rewrites=Rewrites())).profile.hazards
    assert "tl.store at k.py:6 (program 1)" in race.message
    assert "tl.atomic_add" in race.fix
    assert not OF_ASCEND_C.search(race.text)


def test_a_race_in_ub_is_said_to_be_the_compilers():
    (race,) = analysed(copying(1, has_flag=False)).profile.hazards
    assert race.fix.startswith("The compiler makes these instructions")


def test_accesses_are_not_said_to_be_in_order_beside_a_race_of_the_compilers():
    evidence = finding(analysed(copying(1, has_flag=False)), "races").evidence
    assert "At k.py:6, the compiler leaves two accesses" in evidence
    assert "order every access" not in evidence


def test_the_simulated_gains_are_those_of_the_kernel_when_it_is_really_changed(folder):
    pytest.importorskip("ascendnpuir")
    (folder / "k.py").write_text(SOURCE)
    x = np.ones(512 * 1024, np.float32)

    def run(name, programs, block):
        kernel = aicprof.load_kernel(folder / "k.py", name)
        kernel[(programs,)](x, x.copy(), len(x), BLOCK=block)
        return aicprof.analyze(kernel.profile())

    slow = run("copy", 512, 1024)
    larger, fewer = (slow.estimates[rule].best for rule in ("tile-size", "core-count"))
    growth = larger.change.growth
    really = run("copy", 512 // growth, 1024 * growth), run("looped", fewer.change.count, 1024)
    assert [slow.duration_us - real.duration_us for real in really] == pytest.approx(
        [larger.gain_us, fewer.gain_us], rel=0.15
    )
    assert [analysis.kernel_groups[0].triton.reads_grid for analysis in really] == [False, True]


def test_a_new_grid_keeps_the_axes_that_no_loop_follows():
    text = "def copy(x):\n for row in range(tl.program_id(1), 999, tl.num_programs(1)):\n  pass"
    advice = finding(analysed(launched(copying(200), (5, 40, 1)), text), "core-count").advice
    assert re.fullmatch(r"Launch the grid \(5, \d\)\.", advice)


@pytest.mark.parametrize(("columns", "values"), [(1024, "BM=2."), (4096, "BM=2 or BLOCK=2048.")])
def test_a_larger_block_is_one_that_would_change_the_copy(columns, values):
    text = """def copy(x, y, n, BM, BLOCK, DEPTH):
    for k in range(0, 4096, DEPTH): tl.arange(0, DEPTH)
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    for at in range(0, n, BLOCK):
        v = tl.load(x + rows * n + at + tl.arange(0, BLOCK)[None, :])
        tl.store(y + rows * n + at + tl.arange(0, BLOCK)[None, :], v)
"""
    program = launched(copying(96), (96, 1, 1), BM=1, BLOCK=1024, DEPTH=16)
    analysis = analysed(program, text, {"n": str(columns), "BLOCK": "1024"})
    assert f"Try larger blocks: {values}" in finding(analysis, "tile-size").advice


def test_the_first_line_is_short_and_the_json_and_a_diff_have_every_argument():
    arrays = {f"array_{place}": "float16:64x1024" for place in range(20)}
    analysis = analysed(copying(4), params={"grid": "4", **arrays, "BLOCK": "1024"})
    first = " ".join(aicprof.render(analysis, "text").split()).partition(", simulated")[0]
    assert first.startswith("copy grid=4 array_0=float16:64x1024 ")
    assert first.endswith(f" BLOCK=1024 and {20 - first.count('array_')} more arguments")
    assert len(first) < 175
    assert "array_19" in aicprof.render(analysis, "json")
    assert "array_19" in aicprof.render(aicprof.diff(analysis.profile, analysis.profile), "text")


def test_a_copy_through_the_workspace_has_no_name_of_ascend_c():
    program = copying(1)
    x, y, local = program.buffers
    forms = tuple(replace(form, parent="") for form in program.forms)
    program = replace(program, buffers=(x, replace(y, name=verbatim("workspace")), local), forms=forms)
    calls = [form.call for form in in_tritons_terms(program, {}).forms if form.kind is Kind.COPY]
    assert calls == ["tl.load", "Workspace copy"]

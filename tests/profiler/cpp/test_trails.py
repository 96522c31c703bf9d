"""A block that follows the one before it gives what it would have given if it were recorded call by call."""

import numpy as np
import pytest

from aicprof import KernelError
from aicprof.profiler.cpp.bindings.calls.table import IN_A_KERNEL
from aicprof.profiler.cpp.process import trails
from tests.profiler.cpp.rig import ROW, Cases

CASES, BLOCKS, TILE, TILES = Cases(), 4, 16, 16
assert TILES * 10 > trails.SHORTEST


def doubling(name, tiles="16", start="GetBlockIdx() * 256", before="", inside="", after=""):
    """Row 1 is twice row 0. Each tile takes ten calls."""
    return CASES.add(f"""
    TPipe pipe; TQue<TPosition::VECIN, 2> in; TQue<TPosition::VECOUT, 2> out;
    pipe.InitBuffer(in, 2, 64); pipe.InitBuffer(out, 2, 64); {before}
    for (int tile = 0; tile < {tiles}; ++tile) {{
        const int at = {start} + tile * 16;
        auto x = in.AllocTensor<float>(); DataCopy(x, At<float>(rows, 0)[at], 16); in.EnQue(x);
        x = in.DeQue<float>(); auto y = out.AllocTensor<float>(); Add(y, x, x, 16); {inside}
        out.EnQue(y); in.FreeTensor(x); y = out.DeQue<float>();
        DataCopy(At<float>(rows, 1)[at], y, 16); out.FreeTensor(y);  // {name}
    }} {after}""")


EQUAL = doubling("equal")
UNEVEN = doubling("uneven", tiles="(GetBlockIdx() == 2 ? 11 : 16)")
ODD_ONE = doubling("odd", inside="if (GetBlockIdx() == 2 && tile == 9) Muls(y, y, 3.0f, 16);")
READER = doubling(
    "reader", inside="if (GetBlockIdx() == 3 && tile == 12) y.SetValue(0, y.GetValue(1) + 0.5f);"
)
ATOMIC = doubling(
    "atomic",
    tiles="(GetBlockIdx() == 2 ? 11 : 16)",
    before="SetAtomicAdd<float>(); LocalTensor<float>(TPosition::VECCALC, 1024, 8);",
    after="SetAtomicNone();",
)
OVERRUN = doubling("overrun", start="GetBlockIdx() * 256 + GetBlockIdx() / 3 * 2200")
COARSE = doubling("coarse", inside="Rsqrt(y, x, 16);")
MISALIGNED = doubling(
    "unaligned", inside="if (GetBlockIdx() == 3 && tile == 9) Add(y[1], x, x, 8);  // misaligned"
)


def run(case, second=0):
    rows = np.zeros((4, ROW), np.float32)
    rows[0], rows[1] = np.arange(1, ROW + 1), second
    return CASES.run(case, rows, BLOCKS), rows[1], 2 * rows[0]


def offsets_of_copies(profile):
    program = profile.program
    is_copy = np.array([form.op == "DataCopy" for form in program.forms])
    own = map(program.instructions_of, program.launches[0].blocks)
    return [block.gm_offset[is_copy[block.form]].tolist() for block in own]


@pytest.mark.parametrize(("case", "tiles"), [(EQUAL, [16] * 4), (UNEVEN, [16, 16, 11, 16])])
def test_each_block_has_its_own_addresses_and_results(case, tiles):
    profile, result, doubled = run(case)
    starts = [[block * 256 + tile * TILE for tile in range(count)] for block, count in enumerate(tiles)]
    assert offsets_of_copies(profile) == [
        [4 * (at + row) for at in own for row in (0, ROW)] for own in starts
    ]
    done = np.isin(np.arange(ROW) // TILE * TILE, np.concatenate(starts))
    assert np.array_equal(result, doubled * done)
    assert profile.hazards == ()


def test_equal_blocks_have_equal_instructions_and_scalar_work():
    program = run(EQUAL)[0].program
    first, *others = program.launches[0].blocks
    assert len(program.code_of(first).work)
    assert all(program.code_of(block) is program.code_of(first) for block in others)


def test_a_block_that_leaves_the_trail_keeps_its_own_call():
    profile, result, doubled = run(ODD_ONE)
    doubled[2 * 256 + 9 * TILE :][:TILE] *= 3
    assert np.array_equal(result, doubled)
    lengths = [block.stop - block.start for block in profile.program.launches[0].blocks]
    assert np.subtract(lengths, lengths[0]).tolist() == [0, 0, 1, 0]


def test_the_scalar_unit_reads_what_was_computed_on_the_trail():
    _, result, doubled = run(READER)
    doubled[at] = doubled[(at := 3 * 256 + 12 * TILE) + 1] + 0.5
    assert np.array_equal(result, doubled)


def test_a_copy_is_made_once_though_its_block_leaves_the_trail_later():
    profile, result, doubled = run(ATOMIC, second=100)
    doubled[2 * 256 + 11 * TILE : 3 * 256] = 0
    assert np.array_equal(result, doubled + 100)
    assert profile.hazards == ()  # no block ends with its copies still atomic


@pytest.mark.parametrize(
    ("case", "message", "code"),
    [(OVERRUN, "out of bounds", "// overrun"), (MISALIGNED, "is misaligned", "// misaligned")],
)
def test_a_fault_of_the_last_block_alone_names_its_line(case, message, code):
    with pytest.raises(KernelError, match=message) as caught:
        run(case)
    assert caught.value.location == CASES.line_of(code)


def test_hazards_are_counted_in_every_block():
    assert [(hazard.kind, hazard.count) for hazard in run(COARSE)[0].hazards] == [
        ("coarse-result", BLOCKS * TILES)
    ]


def test_every_plain_call_is_a_call():
    of_one_core = {"AllocTensor", "EnQue", "DeQue", "FreeTensor", "Occupancy", "FreeAllEvent", "ResetPipe"}
    assert trails.PLAIN - IN_A_KERNEL.keys() == of_one_core | {"EndBlock", "MatmulStep", "MatmulTile"}

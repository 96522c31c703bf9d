"""Scalar work is counted in the compiled kernel. Each loop's operations can be counted by eye."""

from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

import aicprof
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.model.scalar_work import CLASSES
from tests.profiler.cpp.rig import ROW, Cases, in_ub, write_program
from tests.rig import finding

CHIP, CASES = load_chip(), Cases()
DIVIDING = CASES.add(
    in_ub("""float value = x.GetValue(0), by = y.GetValue(0);
    for (int step = 0; step < 1000000; ++step) value /= by;
    z.SetValue(0, value);""")
)
POINTER = CASES.add("""auto data = (__gm__ float*)rows; float sum = 0;
    for (unsigned index = 0; index < 2 * ROW; ++index) sum += data[index];
    data[3 * ROW] = sum;""")
WHOLE_STRUCT = CASES.add("""struct { float values[160]; } copy; __builtin_memcpy(&copy, rows, sizeof copy);
    ((__gm__ float*)rows)[0] = copy.values[GetBlockIdx()];""")
FAR_APART = CASES.add("""auto data = (volatile __gm__ float*)rows; float sum = 0;
    for (unsigned index = 0; index < 100; ++index) sum += data[index % 2 * 8192];
    data[1] = sum;""")
CONVERTING = CASES.add(
    in_ub("""auto halves = x.ReinterpretCast<half>();
    for (unsigned index = 0; index < ROW; ++index) y.SetValue(index, halves.GetValue(index) * 3.0f);""")
)
TILES = CASES.add("""TPipe pipe; TQue<TPosition::VECIN, 1> in; pipe.InitBuffer(in, 1, 256);
    volatile int scale = 7;
    for (int tile = 0; tile < 64; ++tile) {
        auto local = in.AllocTensor<float>(); DataCopy(local, At<float>(rows, 0)[tile * 64], 64);
        in.EnQue(local);
        local = in.DeQue<float>();
        for (int step = 0; step < 10; ++step) scale = 1000 / scale;
        Muls(local, local, 2.0f, 64); in.FreeTensor(local);
    }""")
UNEVEN = CASES.add("""volatile float value = 3;
    for (int step = 0; step < (GetBlockIdx() ? 100 : 100000); ++step) value = 1 / value;""")


def operations(profile):
    program, counts = profile.program, Counter()
    for work in (work for block in program.blocks for work in program.code_of(block).work.work.tolist()):
        for line in program.works[work]:
            counts.update({name: getattr(line, name) for name in (*CLASSES, "miss")})
    return counts


def test_a_million_divisions_take_their_time_on_their_own_line(tmp_path):
    aicprof.save(CASES.run(DIVIDING, np.ones((4, ROW), np.float32)), tmp_path / "t.json")
    analysis, line = aicprof.analyze(tmp_path / "t.json"), CASES.line_of("value /= by")
    assert operations(analysis.profile)["divide"] == 10**6
    least_us = 10**6 * CHIP.scalar.operation_cycles.divide / CHIP.clock_mhz
    assert least_us < analysis.duration_us < 1.1 * least_us
    assert "bound by S" in analysis.verdict
    assert analysis.critical_path.by_line[0][:3] == (line, "Scalar arithmetic", "S")
    assert analysis.line_costs[line].work_us > least_us
    assert finding(analysis, "scalar-arithmetic").status == "warn"


def test_another_chip_file_times_the_same_counts_again(tmp_path):
    (tmp_path / "slow.toml").write_text(
        f'extends = "910b1"\nscalar.operation_cycles.divide = {CHIP.scalar.operation_cycles.divide + 37}'
    )
    profile = CASES.run(DIVIDING, np.ones((4, ROW), np.float32))
    slower = aicprof.whatif(profile, chip=tmp_path / "slow.toml")
    assert (slower.launches.duration_ps - profile.launches.duration_ps) / 1e6 == pytest.approx(37e6 / 1850)


def test_the_copy_of_a_struct_misses_once_for_each_of_its_lines():
    assert operations(CASES.run(WHOLE_STRUCT, np.ones((4, ROW), np.float32)))["miss"] == 10


def test_a_pointer_into_global_memory_misses_once_for_each_line():
    counts = operations(CASES.run(POINTER))
    assert (counts["load"], counts["float"], counts["miss"]) == (2 * ROW, 2 * ROW, 2 * ROW * 4 // 64 + 1)


def test_two_lines_stay_in_the_cache_wherever_they_lie():
    """They are 32 KiB apart, which is the size of the cache."""
    assert operations(CASES.run(FAR_APART, np.ones((2 * 8192 // ROW, ROW), np.float32)))["miss"] == 2


def test_converting_a_half_is_one_operation():
    assert operations(CASES.run(CONVERTING))["float"] == 2 * ROW  # a conversion and a product


def test_a_changed_program_keeps_its_scalar_work():
    profile = CASES.run(TILES)
    assert operations(profile)["divide"] == operations(aicprof.whatif(profile, buffers=2))["divide"] == 640


@pytest.mark.usefixtures("folder")
def test_the_header_of_all_headers_that_gcc_has_is_there(capsys):
    head = "\n#include <bits/stdc++.h>"
    aicprof.run(write_program('printf("%d", std::gcd(12, 18));', head=head))
    assert capsys.readouterr().out.split() == ["6"]


def test_an_older_trace_whose_arithmetic_was_not_counted_says_so_and_gives_no_range(tmp_path):
    profile = CASES.run(POINTER)
    aicprof.save(replace(profile, source=replace(profile.source, uncounted=True)), tmp_path / "t.json")
    analysis = aicprof.analyze(tmp_path / "t.json")
    assert analysis.duration_range_us is None
    assert "accesses through pointers" in finding(analysis, "races").evidence


def test_cores_with_uneven_arithmetic_are_out_of_balance():
    assert finding(CASES.run(UNEVEN, blocks=4), "core-balance").status == "fail"

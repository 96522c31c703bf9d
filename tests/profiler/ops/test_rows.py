"""A regular operation is one row. The fused casts have no other line of code."""

import runpy

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from tests.profiler.cpp.rig import ROW, Cases, in_ub
from tests.rig import ROOT, cycles_of, launch, on_ub, ub


def test_what_follows_from_the_rows_is_up_to_date():
    for path, text in runpy.run_path(ROOT / "scripts/write_operations.py")["files"]().items():
        assert path.read_text() == text, "run scripts/write_operations.py"


@pytest.mark.parametrize(
    ("op", "source", "a", "b", "result", "expected"),
    [
        # The first three elements of MulCast and AddReluCast are the examples of the vendor's reference.
        (ac.mul_cast, np.float16, [1, -2, 3, 100], [1, 3, -4, 2], np.int8, [1, -6, -12, 127]),
        (ac.mul_cast, np.float16, [1.25, -2, 100, 100], [2, 3, 2, 3], np.uint8, [2, 0, 200, 255]),
        (ac.add_relu_cast, np.float16, [1, 1, 3, 512], [0, 0.5, -4, 1], np.int8, [1, 2, 0, 127]),
        (ac.add_relu_cast, np.int16, [30000, 5, -9, 0], [30000, 6, 1, 0], np.int8, [127, 11, 0, 0]),
        (ac.sub_relu_cast, np.float32, [2050, 1, 3, 0], [1, 2, 0.5, 0], np.float16, [2048, 0, 2.5, 0]),
    ],
)
def test_a_fused_cast_rounds_once_and_saturates(op, source, a, b, result, expected):
    out = np.zeros(4, result)
    on_ub(lambda *tensors: op(*tensors, 4), out, np.array(a, source), np.array(b, source))
    assert out.tolist() == expected


def test_a_fused_cast_takes_a_cycle_for_each_repeat_of_its_sources():
    def cycles(count):
        def kernel():
            ac.mul_cast(
                ub(131072, count, np.int8), ub(0, count, np.float16), ub(65792, count, np.float16), count
            )

        return np.ptp(cycles_of(launch(kernel), "MulCast"))

    assert cycles(128 * 200) - cycles(128 * 100) == pytest.approx(100, abs=0.1)


@pytest.mark.parametrize(("chip", "source"), [("910b1", np.float32), ("310b", np.int16)])
def test_a_pair_of_types_that_the_chip_lacks_is_refused(chip, source):
    with pytest.raises(aicprof.KernelError, match=r"no AddReluCast for \w+_to_int8, only for half_to_int8"):
        launch(
            lambda: ac.add_relu_cast(ub(0, 64, np.int8), ub(256, 64, source), ub(512, 64, source), 64),
            chip=chip,
        )


def test_cpp_has_the_count_form_and_the_mask_form():
    cases, rows = Cases(), np.zeros((4, ROW), np.float32)
    rows[0], rows[1] = np.arange(ROW), 10
    code = """SubReluCast(z.ReinterpretCast<half>(), x, y, 128);
        AddReluCast(w.ReinterpretCast<half>(), x, y, 64, 2, {1, 1, 1, 4, 8, 8});"""
    cases.run(cases.add(in_ub(code)), rows)
    assert rows[2].view(np.float16)[:129].tolist() == [0] * 10 + [*range(118), 0]
    assert rows[3].view(np.float16)[:129].tolist() == [*range(10, 138), 0]

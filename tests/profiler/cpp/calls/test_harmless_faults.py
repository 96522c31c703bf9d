"""What the chip lets pass is an error only where it does harm: an overrun, or a division by zero."""

import numpy as np
import pytest

from aicprof import KernelError
from aicprof.profiler.hazards.silencing import silenced
from tests.profiler.cpp.rig import ROW, Cases

HEAD = """
#define ALL PipeBarrier<PIPE_ALL>();
#define IN(row) At<float>(rows, row)
#define SHOW(tensor, count) ALL DataCopy(IN(2), tensor, count); ALL
#define TWO TPipe pipe; TBuf<> first; TQue<TPosition::VECIN, 1> queue; \\
    pipe.InitBuffer(first, 32); pipe.InitBuffer(queue, 1, 256); \\
    [[maybe_unused]] auto a = first.Get<float>(), b = queue.AllocTensor<float>();
#define ZERO [[maybe_unused]] const int32_t zero = IN(0).GetValue(0), seven = IN(0).GetValue(7);
__attribute__((noinline)) int32_t Remainder(int32_t a, int32_t b) { return a % b; }
__attribute__((noinline)) void Keep(int32_t& into, int32_t value) { into = value; }
struct Arguments { GM_ADDR rows; };
__global__ __vector__ void joined(GM_ADDR) {}
template <int> __sk__ __vector__ void Part(const Arguments*, sk::SkSystemArgs*) {}
SK_BIND(joined, 4, Part<0>, Part<1>);
"""
CASES = Cases("__mix__(0, 1)", HEAD)
START = np.arange(4 * ROW, dtype=np.float32).reshape(4, ROW)


def run(case):
    """The rows afterwards, and the hazards that are no notes, by their kind."""
    rows = START.copy()
    hazards = CASES.run(case, rows).hazards
    return rows, {hazard.kind: hazard for hazard in hazards if hazard.is_error or hazard.is_warning}


FILL_B, SPILL = "Duplicate(b, 1.0f, 64);", "Duplicate(a, 2.0f, 24);"
DESTROYS = CASES.add(f"TWO {FILL_B}\n{SPILL}  // destroys\nSHOW(b, 64)  // reads")


def test_an_overrun_lands_on_the_next_buffer_and_is_an_error_if_that_is_then_read():
    rows, hazards = run(DESTROYS)
    assert rows[2, :64].tolist() == [2] * 16 + [1] * 48
    assert hazards.keys() == {"overrun", "past-the-end"}
    lines = hazards["overrun"].location, hazards["overrun"].other_location
    assert lines == (CASES.line_of("// destroys"), CASES.line_of("// reads"))
    assert "writes 64 B past the end" in hazards["past-the-end"].message


def overrun(code, is_error):
    return pytest.param(CASES.add(f"TWO {code}"), is_error, id=code)


@pytest.mark.parametrize(
    ("case", "is_error"),
    [
        overrun(f"{SPILL} {FILL_B} SHOW(b, 64)", False),
        overrun(f"{FILL_B} {SPILL} SHOW(b[16], 48)", False),
        overrun(f"{FILL_B} {SPILL} SHOW(a, 24)", False),
        overrun(f"{FILL_B} queue.FreeTensor(b); {SPILL} b = queue.AllocTensor<float>(); SHOW(b, 64)", False),
        overrun(f"{SPILL} {FILL_B} SHOW(a, 24)", True),
        overrun(f"{FILL_B} a.SetValue(9, 3.0f); SHOW(b, 8)", True),
        overrun(f"{FILL_B} {SPILL} Adds(b, b, 1.0f, 64);", True),
    ],
)
def test_an_overrun_is_an_error_only_if_it_loses_data_that_is_still_wanted(case, is_error):
    assert run(case)[1].keys() == ({"overrun", "past-the-end"} if is_error else {"past-the-end"})


def test_an_overrun_can_be_silenced():
    profile = silenced(CASES.run(DESTROYS), ["overrun"])
    assert not any(hazard.is_error for hazard in profile.hazards)


PAST_UB = CASES.add("TWO Duplicate(b[48 * 1024 - 16], 0.0f, 64);")


def test_an_overrun_of_the_memory_itself_stops_the_run():
    with pytest.raises(KernelError, match="out of bounds"):
        run(PAST_UB)


UNUSED = CASES.add("""
    ZERO int32_t kept; Keep(kept, Remainder(seven, zero));
    IN(2).SetValue(0, zero == 0 ? seven / 2 : kept);
    Keep(kept, seven / zero);
""")


def test_a_division_by_zero_whose_result_is_not_used_is_no_fault():
    rows, hazards = run(UNUSED)
    assert (rows[2, 0], hazards) == (3, {})


@pytest.mark.parametrize(
    ("case", "use"),
    [
        (CASES.add("ZERO IN(2).SetValue(1 + Remainder(seven, zero), 0);"), "is used in an address"),
        (CASES.add("ZERO if (Remainder(seven, zero) > 3) IN(2).SetValue(0, 0);"), "decides a branch"),
        (CASES.add("TWO ZERO Duplicate(a, 0.0f, 8 + Remainder(seven, zero));"), "a length"),
        (CASES.add("ZERO IN(2).SetValue(0, Remainder(seven, zero));"), "reaches bytes 8,192 to 8,195"),
        (CASES.add("TWO ZERO Duplicate(a, float(Remainder(seven, zero)), 8); SHOW(a, 8)"), "reaches bytes"),
    ],
)
def test_a_division_by_zero_is_an_error_where_its_result_is_used(case, use):
    _, hazards = run(case)
    assert hazards.keys() == {"division-by-zero"}
    assert hazards["division-by-zero"].location == CASES.line_of("return a % b")
    assert use in hazards["division-by-zero"].message


WILD_ID = CASES.add("SetFlag<HardEvent::MTE2_V>(4096 + 2); WaitFlag<HardEvent::MTE2_V>(2);")


def test_only_three_bits_of_the_id_of_a_flag_count():
    assert run(WILD_ID)[1].keys() == {"discouraged"}


WATCH = """
    TWO CheckLocalMemoryIAParam watch(1, 0, 2, false, false, {}, {}, false, false, true);
    CheckLocalMemoryIA(watch); {}
    watch.isEnable = false; CheckLocalMemoryIA(watch); Duplicate(b, 0.0f, 8);
"""


@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        (CASES.add(WATCH.format("false", "true", "Duplicate(b[8], 0.0f, 8);")), {"watched-access"}),
        (CASES.add(WATCH.format("true", "false", "Duplicate(b[8], 0.0f, 8);")), set()),
        (CASES.add(WATCH.format("true", "true", "Duplicate(a, 0.0f, 8); Abs(b[16], a, 8);")), set()),
    ],
)
def test_a_watch_covers_the_blocks_after_its_start_up_to_its_end(case, kinds):
    assert run(case)[1].keys() == kinds


DUMPS = CASES.add("""
    TWO DataCopy(b, IN(0), 8); ALL
    const uint32_t shape[] = {2, 3};
    DumpTensor(b, 1, 5, ShapeInfo(2, shape));
    DumpAccChkPoint(IN(0), 2, 8, 2);
    asc_dump(IN(1).GetPhyAddr(), 3, 1);
    asc_dump((__ubuf__ float*)b.GetPhyAddr(), 4, 2);
""")


def test_a_dump_follows_its_shape_and_finds_the_memory_of_a_pointer(capfd):
    run(DUMPS)
    printed = "".join(capfd.readouterr())
    assert "1 in block 0: [[0.0, 1.0, 2.0],\n[3.0, 4.0, -]]" in printed
    for line in ("2 in block 0: [8.0, 9.0]", "3 in block 0: [1024.0]", "4 in block 0: [0.0, 1.0]"):
        assert line in printed


TRAITS = CASES.add("""
    using Tile = Layout<Shape<Std::Int<4>, Std::Int<16>>, Stride<Std::Int<16>, Std::Int<1>>>;
    using Trait = TensorTrait<float, TPosition::VECIN, Tile>;
    LocalMemAllocator<> allocator;
    LocalTensor<Trait> one = allocator.Alloc<Trait>(), other(allocator.GetCurAddr());
    GlobalTensor<Trait> in, out;
    in.SetGlobalBuffer(IN(0).GetPhyAddr()), out.SetGlobalBuffer(IN(2).GetPhyAddr());
    DataCopy(one, in[8], 64); ALL
    Adds(other, one, 0.5f, other.GetSize()); ALL
    DataCopy(out, other[8], 56);
    IN(3).SetValue(0, Std::get<1>(other.GetTensorTrait().GetShape()));
""")


def test_a_tensor_of_a_trait_has_the_size_of_its_layout_and_computes_as_its_elements():
    rows, hazards = run(TRAITS)
    assert rows[2, :56].tolist() == (START[0, 16:72] + 0.5).tolist()
    assert (rows[3, 0], hazards) == (16, {})


SET, WAIT = "SetFlag<HardEvent::V_MTE3>(0);", "WaitFlag<HardEvent::V_MTE3>(0);"
OUT = """
    TPipe pipe; TQue<TPosition::VECOUT, 1> queue; pipe.InitBuffer(queue, 1, 256);
    auto b = queue.AllocTensor<float>(); LocalTensor<float> c(TPosition::VECCALC, 256, 64);
"""
COPY_B, COPY_C = "DataCopy(IN(2), b, 64);", "DataCopy(IN(3), c, 64);"
FILL_C, TAKE = "Duplicate(c, 1.0f, 64);", "queue.DeQue<float>();"


def doubled(code, kind):
    return pytest.param(CASES.add(OUT + code), kind, id=code)


@pytest.mark.parametrize(
    ("case", "kind"),
    [
        doubled(f"{FILL_B} {SET} {SET} {WAIT} {WAIT} {COPY_B}", "discouraged"),
        doubled(f"{FILL_B} {SET} {SET} ALL {WAIT} {WAIT} {COPY_B}", "flag-set-twice"),
        doubled(f"{FILL_C} ALL {COPY_C} {FILL_B} {SET} {SET} {WAIT} {WAIT} {COPY_B}", "flag-set-twice"),
        doubled(f"{FILL_B} {SET} queue.EnQue(b); {TAKE} {WAIT} {COPY_B}", "discouraged"),
        doubled(f"{FILL_B} queue.EnQue(b); {FILL_C} {SET} {WAIT} {COPY_C} {TAKE} {COPY_B}", "flag-in-use"),
    ],
)
def test_a_flag_that_is_set_twice_is_only_a_warning_if_an_idle_pipe_takes_each_set_as_meant(case, kind):
    assert run(case)[1].keys() == {kind}

import pytest

from aicprof.profiler.cpp.instrumenting.mark_copies import without_copied_marks

pytestmark = pytest.mark.quick


def function(*lines):
    return "\n".join(["define void @f(i32 %a) {", *(f"  {line}" for line in lines), "}"])


def test_a_mark_that_goes_round_two_loops_unchanged_is_its_first_value():
    loops = (
        "%mark.1 = phi i32 [ {first}, %entry ], [ %mark.12, %outer.end ]",
        "%mark.11 = phi i32 [ %mark.12, %inner ], [ %mark.1, %outer ]",
        "%mark.12 = bitcast i32 %mark.11 to i32",
        "call void @aicprof_used(i32 %mark.12, i32 1)",
    )
    marked, unmarked = (
        function(*(line.format(first=first) for line in loops)) for first in ("%marking.0", 0)
    )
    assert without_copied_marks(marked) == function("call void @aicprof_used(i32 %marking.0, i32 1)")
    assert without_copied_marks(unmarked) == function()


def test_a_mark_that_changes_in_a_loop_keeps_its_phi():
    step = "%marking.1 = call i32 @llvm.umax.i32(i32 %mark.1, i32 %marking.0)"
    phi = "%mark.1 = phi i32 [ 0, %entry ], [ {}, %loop ]"
    given = function(phi.format("%mark.2"), step, "%mark.2 = bitcast i32 %marking.1 to i32")
    assert without_copied_marks(given) == function(phi.format("%marking.1"), step)

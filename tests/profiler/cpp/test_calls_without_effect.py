"""A call that the model cannot follow says so, and its arguments are still checked."""

import pytest

from tests.profiler.cpp.rig import Cases

CASES = Cases()


@pytest.mark.parametrize(
    ("case", "name"),
    [
        (CASES.add("ICachePreLoad(7);"), "ICachePreLoad"),  # 14 of a Vector core's 16 KiB
        (CASES.add("PRELOAD(8);"), "PRELOAD"),
        (CASES.add("SetNextTaskStart();"), "SetNextTaskStart"),
        (CASES.add("WaitPreTaskEnd();"), "WaitPreTaskEnd"),
    ],
)
def test_the_run_says_what_is_not_modelled(case, name):
    profile = CASES.run(case)
    assert [note for note in profile.source.notes if note.startswith(name) and "not modelled" in note]
    assert not profile.hazards


WRONG = ["ICachePreLoad(8);", "TBuf<TPosition::VECCALC> one; one.InitStartBufHandle(nullptr, 2, 32);"]


@pytest.mark.parametrize(("case", "code"), [(CASES.add(code), code) for code in WRONG])
def test_an_argument_that_the_reference_forbids_is_an_error(case, code):
    (hazard,) = CASES.run(case).hazards
    assert (hazard.kind, hazard.location) == ("invalid-argument", CASES.line_of(code))

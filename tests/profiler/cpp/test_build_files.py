from pathlib import Path

import pytest

import aicprof
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.building.build_files import of_program
from tests.profiler.cpp.rig import write_program

CMAKE = """project(demo)  # add_definitions(-DCOMMENTED)
set(CASE "1" CACHE STRING "which (1 or 2)")
set(SOC_VERSION "Ascend910B3" CACHE STRING "")
option(FAST "" OFF)
add_executable(demo ${CMAKE_CURRENT_SOURCE_DIR}/k.asc)
add_executable(other other.asc)
if(CMAKE_ASC_ARCHITECTURES STREQUAL "dav-3510")
  set(ARCH 3510)
elseif(CASE EQUAL 2 OR NOT CMAKE_ASC_ARCHITECTURES STREQUAL "dav-2201")
  set(ARCH 0)
else()
  set(ARCH 2201)
endif()
if(FAST)
  add_definitions(-DQUICK)
endif()
if(EXISTS /somewhere)
  add_compile_definitions(PERHAPS)
endif()
target_compile_definitions(demo PRIVATE SCENARIO=${CASE} ARCH_ID=${ARCH} _FORTIFY_SOURCE=2 SKIP=$<BOOL:${X}>)
target_compile_definitions(other PRIVATE OTHERS)
target_compile_options(demo PRIVATE $<$<COMPILE_LANGUAGE:ASC>:-DTILE=64>)
"""


@pytest.mark.parametrize(
    ("given", "macros"),
    [
        ({}, ("SCENARIO=1", "ARCH_ID=2201", "TILE=64")),
        ({"CASE": "2", "FAST": "ON", "TILE": "8"}, ("QUICK", "SCENARIO=2", "ARCH_ID=0")),
    ],
)
def test_plain_definitions_of_the_files_own_target_are_taken(folder, given, macros):
    Path("CMakeLists.txt").write_text(CMAKE)
    found = of_program([Path("k.asc")], given, load_chip())
    assert (found.macros, found.unclear) == (macros, ("PERHAPS", "SKIP"))
    assert of_program([Path("unnamed.asc")], given, load_chip()).macros == ()


def test_a_run_uses_them_and_the_soc_and_says_so(folder):
    Path("CMakeLists.txt").write_text(CMAKE)
    profile = aicprof.run(write_program(main="k<<<SCENARIO + TILE / 32>>>();"), {"CASE": 2})
    assert (profile.source.chip, profile.launches.blocks.tolist()) == ("910b3", [4])
    notes = " ".join(profile.source.notes)
    assert "-D SCENARIO=2" in notes
    assert "names Ascend910B3" in notes
    assert "changes nothing" not in notes

from pathlib import Path

import pytest

import aicprof
from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.building.build_files import of_program, program_in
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
    Path("k.asc").touch()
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


TREE = {
    "CMakeLists.txt": """project(library)
include(cmake/defaults.cmake)
set(HEADERS ${PROJECT_SOURCE_DIR}/include)
if(NOT DEFINED ARCH OR NOT ARCH)
  string(REGEX MATCH "[0-9]+" ARCH dav-2201)
endif()
add_subdirectory(examples)""",
    "cmake/defaults.cmake": """function(add_variant name)
  set(ARCH 0)
  add_example(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()""",
    "examples/CMakeLists.txt": """macro(add_example NAME)
  add_executable(${NAME} ${ARGN})
  target_compile_definitions(${NAME} PRIVATE EXAMPLE=${NAME})
endmacro()
include_directories(common ${HEADERS} $ENV{ASCEND_HOME_PATH}/include /usr/include)""",
    "examples/one/CMakeLists.txt": """add_example(one main.cpp tiling.cpp)
add_variant(other TRANSPOSED)
add_compile_definitions(ARCH=${ARCH})""",
    **dict.fromkeys(
        ("include/a.h", "examples/common/b.h", "examples/one/main.cpp", "examples/one/tiling.cpp"), ""
    ),
}


def test_an_example_gets_what_the_files_above_it_say_and_not_what_its_variant_adds(folder):
    for name, text in TREE.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    main, top = program_in(Path("examples/one")), Path.cwd()
    found = of_program([main], {}, load_chip())
    assert (main, *found.other_files) == (top / "examples/one/main.cpp", top / "examples/one/tiling.cpp")
    assert found.macros == ("EXAMPLE=one", "ARCH=2201")
    assert found.include_dirs == (top / "examples/common", top / "include")
    assert program_in(Path("examples")) is None


WITH_A_LIBRARY = """project(kernels)
option(ON_CPU "" OFF)
if(ON_CPU)
  add_executable(twin main.cpp)
  return()
endif()
add_library(kernel SHARED kernel.cpp)
add_library(unrelated SHARED unrelated.cpp)
target_compile_options(kernel PRIVATE --cce-aicore-arch=dav-c220-cube -DTILE=64)
add_executable(program main.cpp)
target_link_libraries(program PRIVATE kernel pthread)
add_compile_definitions(ON_CHIP)"""


def test_a_program_gets_the_libraries_that_it_links_with_their_kind_of_core(folder):
    for name in ("main.cpp", "kernel.cpp", "unrelated.cpp"):
        Path(name).touch()
    Path("CMakeLists.txt").write_text(WITH_A_LIBRARY)
    found = of_program([Path("main.cpp")], {}, load_chip())
    assert found.other_files == (Path.cwd() / "kernel.cpp",)
    assert found.macros == ("TILE=64", "ON_CHIP", "AICPROF_KERNEL_TYPE=AIC_ONLY")
    on_cpu = of_program([Path("main.cpp")], {"ON_CPU": "ON"}, load_chip())
    assert (on_cpu.other_files, on_cpu.macros) == ((), ())

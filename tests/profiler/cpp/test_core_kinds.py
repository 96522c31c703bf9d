"""A kernel that declares no kind of core gets the kinds that it works on, whatever else its headers hold."""

from pathlib import Path

import pytest

import aicprof
from aicprof.profiler.model.hardware import CoreKind

# As a template library does, it includes nothing of Ascend C, and has code for both kinds of core.
PROGRAM = """
#include <cstdlib>
#include "acl/acl.h"
#include "runtime/rt.h"
uint32_t get_block_idx();
template <typename T> struct Plain { using Type = T; };
template <typename T> struct Plain<__gm__ T> { using Type = T; };
template <typename T> [aicore] void OnVector([[maybe_unused]] T* x) {
#ifdef __DAV_VEC__
    copy_gm_to_ubuf((__ubuf__ T*)0, x, 0, 1, 1, 0, 0);
#endif
}
template <typename T> [aicore] void OnCube([[maybe_unused]] T* x) {
#ifdef __DAV_CUBE__
    copy_gm_to_cbuf((__cbuf__ T*)0, x, 0, 1, 1, 0, 0, PAD_NONE);
#endif
}
__global__ [aicore] void vector(half* x) { OnVector(x); }
__global__ [aicore] void cube(half* x) { OnCube(x); }
__global__ [aicore] void both(half* x) { OnCube(x), OnVector(x); }
__global__ [aicore] void halves(half* x) { OnVector(x + 16 * get_subblockid()); }
__global__ __cube__ void wrong(half* x) { OnVector(x), pipe_barrier(PIPE_ALL); }
__global__ __mix__(1, 2) void flags(half* x) {
    OnCube(x);
#ifdef __DAV_CUBE__
    ffts_cross_core_sync(PIPE_MTE2, 1 | 2 << 4 | 5 << 8);
#else
    wait_flag_dev(5);
#endif
}
int main(int, char** argv) {
    uint64_t flags_address;
    uint32_t flags_bytes;
    if (rtGetC2cCtrlAddr(&flags_address, &flags_bytes)) return 1;
    half* x;
    aclrtMalloc((void**)&x, 64, ACL_MEM_MALLOC_HUGE_FIRST), aclrtMemset(x, 64, 0, 64);
    switch (atoi(argv[1])) {
        case 0: vector<<<1>>>(x); break;
        case 1: cube<<<1>>>(x); break;
        case 2: both<<<1>>>(x); break;
        case 3: halves<<<1>>>(x); break;
        case 4: wrong<<<1>>>(x); break;
        case 5: flags<<<1>>>(x); break;
    }
    return aclrtSynchronizeStream(nullptr);
}
"""
CUBE, VECTOR = CoreKind.CUBE, CoreKind.VECTOR


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    file = Path(tmp_path_factory.mktemp("kinds"), "kinds.cpp")
    file.write_text(PROGRAM)
    return file


@pytest.mark.parametrize(
    ("case", "kinds", "is_a_guess"),
    [
        (0, [VECTOR], False),
        (1, [CUBE], False),
        (2, [CUBE, VECTOR, VECTOR], True),
        (3, [CUBE, VECTOR, VECTOR], True),
        (5, [CUBE, VECTOR, VECTOR], False),
    ],
)
def test_a_kernel_runs_on_the_cores_that_it_works_on(program, case, kinds, is_a_guess):
    profile = aicprof.run(program, args=[str(case)])
    assert sorted(profile.counters.kind) == kinds
    assert any("__mix__(1, 2)" in note for note in profile.source.notes) == is_a_guess
    assert not profile.hazards


def test_a_launch_that_touches_no_memory_says_so(program):
    notes = aicprof.run(program, args=["4"]).source.notes
    assert any("read and wrote no memory" in note for note in notes)


def test_a_define_gives_the_type_of_kernels_that_declare_none(program):
    profile = aicprof.run(program, args=["2"], params={"AICPROF_KERNEL_TYPE": "MIX_AIC_1_1"})
    assert sorted(profile.counters.kind) == [CUBE, VECTOR]

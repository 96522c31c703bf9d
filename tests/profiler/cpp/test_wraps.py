"""A value that wraps or is narrowed is an error only where it forms an address or is a call's argument."""

import numpy as np
import pytest

from aicprof import KernelError
from tests.profiler.cpp.rig import ROW, Cases

# The optimiser cannot know what `Given` returns.
CASES = Cases(
    head="""
template <typename T> T Given(T value) { volatile T hidden = value; return hidden; }
struct Walker {
    __attribute__((noinline)) void Init(uint32_t page, uint32_t size) { offset = page * size; }
    __attribute__((noinline)) uint32_t Offset() const { return offset; }
    uint32_t offset;
};
[[gnu::noinline]] void Fetch(LocalTensor<float> x, GlobalTensor<float> g) { DataCopy(x, g, 8); }
struct Two { uint32_t low, high; };
[[gnu::noinline]] Two Both(uint32_t low, uint32_t high) { return {low, high}; }
using Rows = DataCopyParams;
template <typename X, typename G> void Load(X x, G g, uint32_t gap) { DataCopy(x, g, Rows(2, 1, gap, 0)); }
constexpr uint32_t WIDE = 65536;
#pragma clang diagnostic warning "-Wconstant-conversion"
#define TENSORS [[maybe_unused]] auto g = At<float>(rows, 0); \\
    [[maybe_unused]] LocalTensor<float> x(TPosition::VECCALC, 0, ROW);
"""
)


def wrong(kind, exact, read_as, code, at=None):
    """`at` is on the line that is to blame, if that is not the code's first."""
    values = f"{exact} becomes {read_as}."
    return pytest.param(CASES.add(f"TENSORS {code}"), kind, values, at or code.split("\n")[0], id=code[:70])


@pytest.mark.parametrize(
    ("case", "kind", "values", "blamed"),
    [
        wrong("wrapped", 65536 * 65536, 0, "DataCopy(x, g[Given(65536u) * Given(65536u)], 8);"),
        wrong("wrapped", 2**32 + 8, 8, "int32_t at = Given(1 << 30) * 4 + 8;\nDataCopy(x, g[at], 8);"),
        wrong(
            "wrapped", 3 * 10**9 + 1294967304, 8, "x[Given(3000000000u) + Given(1294967304u)].SetValue(0, 1);"
        ),
        wrong("wrapped", 2**33, 0, "Fetch(x, g[Given(1u << 17) * Given(1u << 16)]);"),
        wrong("wrapped", 2**32, 0, "g.SetValue(Given(1u << 16) * 65536, 1);"),
        wrong("wrapped", 2**32, 0, "rows[Given(1u << 20) * Given(4096u)] = 1;"),
        wrong("wrapped", 2**32 + 64, 64, "Duplicate(x, 1.f, (Given(1u << 26) + 1) * 64);"),
        wrong("wrapped", 2**32, 0, "DataCopy(x, g[Given(1u << 16) * Given(1u << 16) / 8], 8);"),
        wrong(
            "wrapped",
            2**32,
            0,
            "Walker w; w.Init(Given(1u << 15), Given(1u << 17)); DataCopy(x, g[w.Offset()], 8);",
            at="offset = page * size",
        ),
        wrong(
            "wrapped",
            4 * 2**30,
            0,
            "unsigned n = 0; for (int i = 0; i < Given(4); ++i) n += Given(1u << 30);\nDataCopy(x, g[n], 8);",
        ),
        wrong(
            "wrapped", 2**32, 0, "uint32_t start = Given(int64_t{1} << 21) * 2048;\nDataCopy(x, g[start], 8);"
        ),
        wrong(
            "narrowed",
            65537,
            1,
            "Rows p(2, 1, 0, 0); p.srcStride = Given(65537);\nDataCopy(x, g, p);",
        ),
        wrong("narrowed", 65539, 3, "DataCopy(x, g, {2, 1, static_cast<uint16_t>(Given(65540u) - 1), 0});"),
        wrong("narrowed", 256 * 257, 256, "DataCopy(x, g, Rows(2, 1, Given(256) * Given(257), 0));"),
        wrong("narrowed", 65540, 4, "DataCopy(x, g, Rows(2, 1, Given(65548) - Given(8), 0));"),
        wrong("narrowed", 257, 1, "Duplicate(x, 1.f, 64, Given(257), 1, 8);"),
        wrong("narrowed", 65538, 2, "Load(x, g, 65538);", at="void Load("),
        wrong("narrowed", 65541, 5, "DataCopy(x, g, Rows(2, 1, WIDE + 5, 0));"),
        wrong("narrowed", 65542, 6, "DataCopy(x, g, {2, 1, static_cast<uint16_t>(WIDE + 6), 0});"),
        wrong("narrowed", 65536, 0, "DataCopy(x, g, {2, 1, (uint16_t)WIDE, 0});"),
    ],
)
def test_a_wrong_value_is_an_error_on_the_line_that_computes_it(case, kind, values, blamed):
    (hazard,) = (
        hazard for hazard in CASES.run(case).hazards if hazard.kind.endswith(("ped-value", "wed-value"))
    )
    assert (hazard.kind, hazard.location) == (f"{kind}-value", CASES.line_of(blamed))
    assert hazard.is_error
    assert values in hazard.message


HARMLESS = {
    "a hash and a remainder": "x.SetValue((Given(123456789u) * 16777619u + 7) % 64, 1);",
    "a hash and a mask": "x.SetValue(Given(123456789u) * 16777619u & 255, 1);",
    "the top of a hash": "x.SetValue(Given(123456789u) * 16777619u >> 26, 1);",
    "a byte of a hash": "x.SetValue(static_cast<uint8_t>(Given(123456789u) * 31), 1);",
    "a hash as data": "Duplicate(x.ReinterpretCast<uint32_t>(), Given(123456789u) * 16777619u, 8);",
    "below zero and back": "DataCopy(x, g[Given(8u) - Given(16u) + Given(24u)], 8);",
    "a negative offset": "DataCopy(x, g[64][Given(8) - Given(16)], 8);",
    "an unused tail": "uint32_t tail = Given(8u) - Given(16u); if (Given(false)) DataCopy(x, g, tail);",
    "the smaller of two": "DataCopy(x, g, std::min(Given(8u) - Given(16u), 64u));",
    "the stride of one row": "DataCopy(x, g, Rows(1, 1, Given(70000), Given(0) - 1));",
    "the stride of one repeat": "Duplicate(x, 1.f, 64, 1, 1, Given(300));",
    "the stride of one matrix": "SetFixpipeNz2ndFlag(1, 1, Given(70000));",
    "a stride that fits": "DataCopy(x, g, Rows(2, 1, Given(int64_t{65536}) - 65535, 0));",
    "last repeats": "int all = Given(600), loops = Given(2); Duplicate(x, 1.f, 8, all - loops * 255, 1, 1);",
    "a repeat less a constant": "Duplicate(x, 1.f, 64, Given(257) - 255, 1, 8);",
    "a constant less a repeat": "Duplicate(x, 1.f, 64, 302 - Given(300), 1, 8);",
    "a remainder and one": "Duplicate(x, 1.f, 64, Given(257u) % 256 + 1, 1, 8);",
    "whole pages less": "DataCopy(x, g, Rows(2, 1, Given(131073) - Given(2) * 65536, 0));",
    "rows less one, in bytes": "auto n = Given(3l), size = Given(8l); DataCopy(x, g, (n - 1) * size * 4);",
    "the same in 32 bits": "auto n = Given(3u), size = Given(8u); DataCopy(x, g, (n - 1) * (size * 4));",
    "a count less one": "uint32_t last = Given(int64_t{9}) - 1; DataCopy(x, g[last], 8);",
    "a mask in the source": "DataCopy(x, g, Rows(2, 1, Given(65537u) & 0xFFFF, 0));",
    "two numbers in one": "auto both = Given(0x10002u); DataCopy(x, g, Rows(both, both >> 16, 0, 0));",
    "a struct in one register": "Two two = Both(Given(1u), Given(2u)); "
    "DataCopy(x, g[int64_t{two.low * 8} * Given(int64_t{1}) + two.high * 8], 8);",
    "a narrowed field of it": "Two two = Both(Given(2u), Given(16u)); "
    "DataCopy(x, g, Rows(two.low, 1, 0, 0));",
    "a field that is set again": "Rows p(2, 1, Given(65536), 0); p.srcStride = 0; DataCopy(x, g, p);",
    "a mask of bits": "uint64_t bits[2] = {~0u << Given(4), 0}; Duplicate(x, 1.f, bits, 1, 1, 8);",
}


@pytest.mark.parametrize(
    "case", [CASES.add(f"TENSORS {code}") for code in HARMLESS.values()], ids=[*HARMLESS]
)
def test_a_value_that_wraps_and_does_no_harm_is_no_error(case):
    assert not [
        hazard.text for hazard in CASES.run(case, np.ones((4, ROW), np.float32)).hazards if hazard.is_error
    ]


BELOW_ZERO = CASES.add("TENSORS uint32_t back = Given(8u) - Given(16u);\nDataCopy(x, g[back], 8);")


def test_an_address_that_is_out_of_bounds_says_that_it_wrapped():
    with pytest.raises(KernelError, match=f"-8 becomes {2**32 - 8}") as caught:
        CASES.run(BELOW_ZERO)
    assert CASES.line_of("uint32_t back") in str(caught.value)

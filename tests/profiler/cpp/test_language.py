"""C++ whose meaning depends on our compiler, or on how our headers declare a name."""

import numpy as np
import pytest

from tests.profiler.cpp.rig import ROW, Cases

READER = """
struct Config { int value; };
[[gnu::noinline]] int ValueOf(const Config& config) { return config.value; }
template <const Config& config> int Read() { return ValueOf(config); }
template <int OWN> struct Reader { int Plain(PARAMETER); int Inline(); int Dependent(); };
template <int OWN> int Reader<OWN>::Plain(PARAMETER) { static constexpr Config C = {7}; return Read<C>(); }
template <int OWN> inline int Reader<OWN>::Inline() { static constexpr Config D = {5}; return Read<D>(); }
template <int OWN> int Reader<OWN>::Dependent() { static constexpr Config C = {OWN}; return Read<C>(); }
"""
HEAD = """
struct Odd {};
template <> struct AscendC::IsSameType<Odd, int> : std::true_type {};
"""
CASES = Cases(head=HEAD)


@pytest.mark.parametrize("parameter", ["int", "Reader<OWN>"])  # clang reads zeros, and crashes
def test_a_static_constant_of_a_function_template_keeps_its_value_as_a_template_argument(parameter):
    cases, rows = Cases(head=READER.replace("PARAMETER", parameter)), np.zeros((4, ROW), np.float32)
    case = cases.add("""
        const int values[] = {Reader<0>().Plain({}), Reader<0>().Inline(), Reader<0>().Dependent(),
                              Reader<9>().Dependent()};
        for (int index = 0; index < 4; ++index) At<float>(rows, 3).SetValue(index, float(values[index]));
    """)
    cases.run(case, rows)
    assert rows[3, :4].tolist() == [7, 5, 0, 9]


STRUCTS = CASES.add("""
    struct DataCopyPadParams pad = {true, 1, 2, 0};
    struct GatherRepeatParams gather(3, 4);
    struct MeanParams mean = {1, 8, 5};
    struct NormalizePara para = {6, 8, 8};
    const uint32_t values[] = {pad.rightPadding, gather.dstRepStride, mean.n, para.aLength,
                               IsSameType<Odd, int>::value};
    for (int index = 0; index < 5; ++index) At<float>(rows, 3).SetValue(index, float(values[index]));
""")


def test_the_vendors_structs_can_be_named_as_structs_and_specialised():
    rows = np.zeros((4, ROW), np.float32)
    CASES.run(STRUCTS, rows)
    assert rows[3, :5].tolist() == [2, 4, 5, 6, 1]

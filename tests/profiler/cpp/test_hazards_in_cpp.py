"""Each rule of the vendor's reference, as code that keeps it and code that breaks it."""

import functools
import re

import numpy as np
import pytest

from aicprof import KernelError
from tests.profiler.cpp.rig import ROW, Cases, in_ub
from tests.rig import source_at

HEAD = """
#define FLAG(event, id) SetFlag<HardEvent::event>(id); WaitFlag<HardEvent::event>(id);
#define CLEAN(tensor) DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(tensor);
#define ALL PipeBarrier<PIPE_ALL>();
#define GM [[maybe_unused]] auto g = At<float>(rows, 0); [[maybe_unused]] auto p = g.GetPhyAddr(); \\
    [[maybe_unused]] auto me = GetBlockIdx();
#define QUEUE TPipe pipe; TQue<TPosition::VECIN, 1> queue; pipe.InitBuffer(queue, 1, 256); \\
    auto tile = queue.AllocTensor<float>(); Duplicate(tile, 0.0f, 64); ALL
#define L0 LocalTensor<half> a(TPosition::A2, 0, 4096), b(TPosition::B2, 0, 4096); \\
    LocalTensor<float> c(TPosition::CO1, 0, 4096); \\
    LoadData(a, At<half>(rows, 0), {0, 8, 1, 0, 0, false, 0}); \\
    LoadData(b, At<half>(rows, 0), {0, 8, 1, 0, 0, false, 0}); ALL
struct Pair { float first, second; };
struct Steps {
    __attribute__((noinline)) static void Apart(LocalTensor<float> x);
    static void Inlined(LocalTensor<float> x) { x.SetValue(0, x.GetValue(1)); }
};
void Steps::Apart(LocalTensor<float> x) { x.SetValue(0, x.GetValue(1)); }
"""
ONE, TWO = Cases("__mix__(0, 1)", HEAD), Cases("__mix__(0, 1)", HEAD)
PLAIN, CUBE, MIXED = Cases("__vector__", HEAD), Cases("__cube__", HEAD), Cases("__mix__(1, 2)", HEAD)
ON_310B = Cases("", HEAD)
HALVES = "auto h = x.ReinterpretCast<half>(); "
BITS = "w.ReinterpretCast<uint8_t>()"
FIX_WITH_FLAG = " Fixpipe(g, c, {16, 16, 16, 16, false, NoQuant, 0, 1, 0, 0, 3});"
SCALAR_MODE = "SELMODE::VSEL_TENSOR_SCALAR_MODE"


def rule(kind, code, cases=ONE, around=in_ub):
    """In `code`, `«kept|broken»` is what differs."""
    kept, broken = (cases.add(around(re.sub(r"«(.*?)\|(.*?)»", side, code))) for side in (r"\1", r"\2"))
    return pytest.param(cases, kept, broken, kind, id=f"{kind}: {code[:70]}")


def bare(kind, code, cases=ONE):
    return rule(kind, f"GM {code}", cases, str)


def between_cores(kind, code):
    return bare(
        kind, f"LocalTensor<float> x(TPosition::VECCALC, 0, 64); Duplicate(x, me, 64); ALL {code}", TWO
    )


RULES = [
    rule("overlap", "Adds(y[«0|64»], y, 0.0f, 192);"),
    rule("overlap", "Adds(y[«64|8»], y, 0.0f, 64);"),
    rule("discouraged", "Adds(y, y[«64|8»], 0.0f, 128);"),
    rule("overlap", HALVES + "Cast(«y|x», h, RoundMode::CAST_NONE, 64);"),
    rule("discouraged", HALVES + "Cast(h, «y|x», RoundMode::CAST_NONE, 256);"),
    rule("discouraged", HALVES + "Cast(«y|x», h[256], RoundMode::CAST_NONE, 256);"),
    rule("overlap", "Add(z, «x, z|z, x», 64, 4, {1, 1, 1, 0, «8, 0|0, 8»});"),
    rule("overlap", "«Add|Div»(z, x, z, 64, 4, {1, 1, 1, 0, 8, 0});"),
    rule("overlap", "WholeReduceSum(x[«0|64»], x, 64, 4, 1, 1, 8);"),
    rule("overlap", "Compare(x[«0|64»].ReinterpretCast<uint8_t>(), x, y, CMPMODE::LT, 256);"),
    rule("overlap", "DataCopy(x[«128|8»], x, 128);"),
    rule("overlap", "Brcb(x[«16|0»], x, 2, {1, 8});"),
    rule(
        "overlap",
        "auto at = w.ReinterpretCast<uint32_t>(); Duplicate(at, 4, 64); Gather(x[«8|0»], x, at, 0, 64);",
    ),
    rule("overlap", "Sigmoid(y, x, «w|x».ReinterpretCast<uint8_t>(), 64);"),
    rule("discouraged", "Tanh(«y|x», x, 64);"),
    rule(
        "overlap", "uint32_t to[] = {2, 8}, from[] = {1, 8}; Broadcast<float, 2, 0>(«y|x», x[8], to, from);"
    ),
    rule("invalid-argument", HALVES + "Cast(y, h, RoundMode::«CAST_NONE|CAST_RINT», 64);"),
    rule(
        "invalid-argument",
        HALVES + "«SetDeqScale(half(1));|» Cast(h, y.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 64);",
    ),
    rule("invalid-argument", "auto n = x.ReinterpretCast<int32_t>(); ShiftRight(n, n, «32|33», 64);"),
    rule("invalid-argument", f"Select(z, {BITS}, x, 1.0f, «{SCALAR_MODE}|SELMODE::VSEL_CMPMASK_SPR», 64);"),
    rule(
        "invalid-argument",
        "[[maybe_unused]] uint64_t n[] = {70, 0}; SetMaskCount(); Abs(z, x, «n|70», 1, {}); SetMaskNorm();",
    ),
    rule("discouraged", "auto n = x.ReinterpretCast<«int16_t|int32_t»>(); And(n, n, n, 64);"),
    rule("discouraged", "SetMaskCount(); «SetMaskNorm();|»"),
    rule("unknown-mask", "ReduceMax(z, x, w, 100); «ResetMask();|» Abs<float, false>(z, x, 0, 1, {});"),
    rule("coarse-result", "«Sqrt|Rsqrt»(z, x, 64);"),
    rule(
        "scratch-too-small",
        "ReduceMax(z, x, LocalTensor<float>(TPosition::VECCALC, 0x8000, «24|16»), 512, true);",
    ),
    rule(
        "scratch-too-small", "ReduceMin(z, x, LocalTensor<float>(TPosition::VECCALC, 0x8000, «16|8»), 512);"
    ),
    rule(
        "reserved-ub",
        f"LocalTensor<float> top(TPosition::VECCALC, 0x2DF00, «64|72»); Duplicate(top, 1.0f, top.GetSize()); "
        f"Select(z, {BITS}, x, 1.0f, {SCALAR_MODE}, 64); Abs(top, top, top.GetSize());",
    ),
    rule(
        "discouraged",
        f"LocalTensor<float> top(TPosition::VECCALC, 0x2DF00, «64|72»); Select(z, {BITS}, x, 1.0f, "
        f"{SCALAR_MODE}, 64); Duplicate(top, 1.0f, 64);",
        PLAIN,  # a program of which no other kernel uses those bytes
    ),
    rule(
        "discouraged",
        f"LocalTensor<float> top(TPosition::VECCALC, «0x2D000|0x2F000», 64); Select(z, {BITS}, x, 1.0f, "
        f"{SCALAR_MODE}, 64);",
    ),
    rule("race", "Abs(x, y, 64); Steps::«Inlined|Apart»(x);"),
    bare(
        "too-many-buffers",
        "TPipe pipe; TBuf<> many[«64|65»]; for (auto& buffer : many) pipe.InitBuffer(buffer, 32);",
    ),
    bare(
        "too-many-buffers",
        "TPipe pipe; TBufPool<TPosition::VECCALC> pool; pipe.InitBufPool(pool, "
        "1024); TBuf<> many[«4|5»]; for (auto& buffer : many) pool.InitBuffer(buffer, 32);",
    ),
    bare(
        "flag-set-twice", "SetFlag<HardEvent::V_MTE3>(0); FLAG(V_MTE3, «1|0») WaitFlag<HardEvent::V_MTE3>(0);"
    ),
    bare(
        "flag-set-twice",
        "TPipe pipe; auto one = pipe.«Alloc|Fetch»EventID<HardEvent::V_S>(), "
        "two = pipe.FetchEventID<HardEvent::V_S>(); SetFlag<HardEvent::V_S>(one); FLAG(V_S, "
        "two) WaitFlag<HardEvent::V_S>(one);",
    ),
    bare(
        "flag-in-use",
        "QUEUE queue.FreeTensor(tile); auto id = «pipe.FetchEventID(HardEvent::V_MTE2)|0»; FLAG(V_MTE2, id)",
    ),
    bare(
        "flag-in-use",
        "QUEUE auto id = pipe.«Alloc|Fetch»EventID<HardEvent::V_MTE2>(); SetFlag<HardEvent::V_MTE2>(id); "
        "queue.FreeTensor(tile); WaitFlag<HardEvent::V_MTE2>(id);",
    ),
    bare(
        "flag-in-use", "TPipe pipe; for (int at = 0; at < «8|9»; ++at) pipe.AllocEventID<HardEvent::V_S>();"
    ),
    bare("flag-in-use", "TPipe pipe; FLAG(M_MTE1, «3|2»)", CUBE),
    bare("discouraged", "FLAG(V_S, «5|7»)"),
    bare("invalid-sync", "QUEUE «pipe.Destroy();|» TPipe second;"),
    bare("invalid-sync", "PipeBarrier<«PIPE_MTE3|PIPE_FIX»>();", PLAIN),
    bare("invalid-sync", "FLAG(«MTE1_M|MTE2_FIX», 0)", PLAIN),
    bare("discouraged", "«if ASCEND_IS_AIC|» PipeBarrier<PIPE_M>();", MIXED),
    bare("invalid-sync", "SyncAll<«true|false»>();"),
    bare("discouraged", "«|SyncAll();»", PLAIN),
    bare("discouraged", "SyncAll(); CrossCoreSetFlag<0, PIPE_V>(«1|14»); CrossCoreWaitFlag(«1|14»);"),
    bare("flag-left-set", "CrossCoreSetFlag<0, PIPE_V>(1); «CrossCoreWaitFlag(1);|»"),
    bare(
        "flag-counter",
        "const int n = «15|16»; for (int at = 0; at < n; ++at) CrossCoreSetFlag<0, "
        "PIPE_V>(1); for (int at = 0; at < n; ++at) CrossCoreWaitFlag(1);",
    ),
    bare(
        "flag-counter",
        "for (int at = 0; at < 40; ++at) "
        "{ if ASCEND_IS_AIC { CrossCoreSetFlag<2, PIPE_FIX>(1); «CrossCoreWaitFlag(2);|» }"
        "else { CrossCoreWaitFlag(1); «CrossCoreSetFlag<2, PIPE_V>(2);|» } }",
        MIXED,
    ),
    bare(
        "race", "L0 for (bool first : {true, false}) Mmad(c, a, b, {48, «64|48», 16, 0, false, first});", CUBE
    ),
    bare(
        "race",
        "L0 for (bool first : {true, false}) "
        "{ Mmad(c, a, b, {16, 16, 16, 0, false, first}); «PipeBarrier<PIPE_M>();|» }",
        CUBE,
    ),
    bare(
        "overlap",
        "L0 Mmad(c, a, b, {16, 16, 16, 0, false, true}); ALL Fixpipe(g, c, {16, 16, 16, «16|8», false});",
        CUBE,
    ),
    bare("invalid-sync", "L0 Mmad(c, a, b, {16, 16, 16, «3|0», false, true}); ALL" + FIX_WITH_FLAG, CUBE),
    bare(
        "invalid-sync",
        "L0 for (int at = 0; at < 2; ++at) { Mmad(c, a, b, {16, 16, 16, 3, false, true}); ALL «"
        + FIX_WITH_FLAG
        + "|» ALL }",
        CUBE,
    ),
    bare("use-after-free", "QUEUE «|queue.FreeTensor(tile);» Abs(tile, tile, 64);"),
    rule("packed-rows", "GM DataCopyPad(y, g, {«1, 64|16, 4», 0, 0, 0}, {}); ALL Abs(z, y, 16);"),
    rule("packed-rows", "GM Abs(z, y, «128|16»); ALL DataCopyPad(g, z, {16, 4, 0, 0, 0});"),
    rule(
        "stale-read",
        "GM y.SetValue(0, g.GetValue(0)); ALL DataCopy(g, x, 8); ALL «CLEAN(g)|» y.SetValue(1, "
        "g.GetValue(1));",
    ),
    rule("stale-read", "GM y.SetValue(0, p[0]); ALL DataCopy(g, x, 8); ALL y.SetValue(1, p[«8|1»]);"),
    rule(
        "stale-read",
        "GM y.SetValue(0, p[0]); ALL DataCopy(g, x, 8); ALL y.SetValue(1, «ReadGmByPassDCache(p)|p[0]»);",
    ),
    bare(
        "stale-read",
        "LocalTensor<float> x(TPosition::VECCALC, 0, 8); g.SetValue(1, 2); «CLEAN(g)|» DataCopy(x, g, 8);",
    ),
    bare("stale-read", "LocalTensor<float> x(TPosition::VECCALC, 0, 8); p[«8|7»] = 2; DataCopy(x, g, 8);"),
    bare(
        "race",
        "LocalTensor<float> x(TPosition::VECCALC, 0, 8); Duplicate(x, 1, 8); ALL g.SetValue(«16|8», "
        "2); DataCopy(g, x, 8);",
    ),
    bare(
        "invalid-argument",
        "DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE, DcciDst::CACHELINE_«OUT|UB»>(g);",
    ),
    between_cores("race", "g.SetValue(me * «16|8», 1);"),
    between_cores("race", "g.SetValue(me * «16|1», 1); CLEAN(g[me])"),
    between_cores("race", "«WriteGmByPassDCache(p + me, 1)|p[me] = 1»;"),
    between_cores("race", "g(me * «16|0») = me;"),
    between_cores("race", "reinterpret_cast<Pair*>(p)[me * «8|0»] = {float(me), 0};"),
    between_cores("race", "if (me) g.SetValue(«16|8», 1); else DataCopy(g, x, 8);"),
    between_cores(
        "race", "if (me) { SyncAll(); g.SetValue(1, 1); } else { g.SetValue(0, 1); «CLEAN(g)|» SyncAll(); }"
    ),
    between_cores("race", "if (me) DataCopy(g, x, 8); «SyncAll();|» if (!me) x.SetValue(0, p[0]);"),
    between_cores("race", "if (!me) x.SetValue(0, p[0]); «SyncAll();|» if (me) DataCopy(g, x, 8);"),
    between_cores(
        "race",
        "if (me) DataCopy(g[«8|32»], x, 8); else for (int at = 0; at < 64; at += 16) x.SetValue(at, "
        "g.GetValue(at));",
    ),
    between_cores(
        "stale-read",
        "if (me) { g.SetValue(0, 1); «CLEAN(g)|» } SyncAll(); if (!me) x.SetValue(0, g.GetValue(0));",
    ),
    between_cores(
        "stale-read",
        "if (me) x.SetValue(0, g.GetValue(8)); else DataCopy(g, x, "
        "8); SyncAll(); «CLEAN(g)|» if (me) x.SetValue(1, g.GetValue(0));",
    ),
    rule("discouraged", "«Abs(y, x, 64)|Brcb(y, x, 1, {1, 8})»;", ON_310B),
    rule(
        "scratch-too-small",
        "ReduceSum(z, x, LocalTensor<float>(TPosition::VECCALC, 0x8000, «16|8»), 1024);",
        ON_310B,
    ),
]


@functools.cache
def launched(cases):
    return cases.run(-1, blocks=2 if cases is TWO else 1, chip="310b" if cases is ON_310B else "910b1")


def found(cases, case):
    return [
        hazard
        for hazard in launched(cases).hazards
        if hazard.kernel == f"case{case}" and hazard.severity != "note"
    ]


@pytest.mark.parametrize(("cases", "kept", "broken", "kind"), RULES)
def test_breaking_a_rule_is_found_with_a_line_a_fix_and_a_page_and_keeping_it_is_not(
    cases, kept, broken, kind
):
    assert found(cases, kept) == []
    assert {hazard.kind for hazard in found(cases, broken)} == {kind}
    for hazard in found(cases, broken):
        assert source_at(launched(cases), hazard.location).strip()
        assert hazard.advice
        assert hazard.page


VALUES, VALUES_310B = Cases(head=HEAD), Cases("", HEAD)
USE_MASK = "Adds<float, false>(z, x, 0.0f, MASK_PLACEHOLDER, 1, {});"


def value(code, expected, cases=VALUES):
    """`x` counts up from 1, and `z` starts as -1."""
    return pytest.param(cases, cases.add(in_ub(code)), [*expected, -1], id=code[:60])


def first(count):
    return range(1, count + 1)


def as_floats(values, dtype):
    return np.array(values, dtype).view(np.float32)


@pytest.mark.parametrize(
    ("cases", "case", "expected"),
    [
        value(
            "SetMaskCount(); SetVectorMask<float, MaskMode::COUNTER>(99); Adds<float, false>(z, x, 0, 1);",
            first(99),
        ),
        value("SetVectorMask<float>(5); Adds<float, false>(z, x, 0, 99);", first(5)),
        value("SetVectorMask<float>(5); Adds<float, false>(z, x, 0, 99);", first(99), VALUES_310B),
        value("SetVectorMask<float>(5); Abs(y, x, 64);" + USE_MASK, first(64)),
        value("SetVectorMask<float>(5); Abs(y, x, 64);" + USE_MASK, first(5), VALUES_310B),
        value("SetVectorMask<float>(5); Brcb(y, x, 1, {1, 8});" + USE_MASK, first(64)),
        value("uint64_t n; GatherMask(y, x, uint8_t{1}, true, 7, {1, 1, 8, 8}, n);" + USE_MASK, first(3)),
        value(
            f"SetVectorMask<float>(5); Compare({BITS}, x, y, CMPMODE::LT, 64, 1, {{}});" + USE_MASK, first(5)
        ),
        value("auto at = w.ReinterpretCast<uint32_t>(); Gather(y, x, at, 0, 70);" + USE_MASK, first(6)),
        value("uint32_t shape[] = {2, 8}; Broadcast<float, 2, 0>(z, x, shape, shape);", first(16)),
        value("uint32_t to[] = {2, 8}, from[] = {1, 1}; Broadcast<float, 2, 0>(z, x, to, from);", [1] * 16),
        value("ReduceSum(z, x, w, 4, 300, 0);", [3000]),
        value(
            "auto n = x.ReinterpretCast<int32_t>(); And(z.ReinterpretCast<int32_t>(), n, n, 16);", first(8)
        ),
        value(
            "auto n = z.ReinterpretCast<int16_t>(); Duplicate(n, int16_t(0x2AAA), 2); ShiftLeft(n, n, "
            "int16_t(2), 2);",
            as_floats([0x2AA8] * 2, np.int16),
        ),
        value(
            "auto n = z.ReinterpretCast<int32_t>(); Duplicate(n, 0x3F800010, 1); ShiftRight(n, n, 5, 1, "
            "1, {}, true);",
            as_floats([0x3F800010 // 32 + 1], np.int32),
        ),
        value(
            "auto n = y.ReinterpretCast<int32_t>(); Duplicate(n, 100000, 2); SetDeqScale(half(0.25));"
            "Cast(z.ReinterpretCast<half>(), n, RoundMode::CAST_NONE, 2);",
            as_floats([25000] * 2, np.float16),
        ),
        value("BlockReduceMax(z, x, 1, 16, 1, 1, 8);", [8, 16]),
        value("BlockReduceMax(z, x, 1, 16, 1, 1, 8);", [8, 16, *[-np.inf] * 6], VALUES_310B),
        value("PairReduceSum(z, x, 1, 2, 1, 1, 8);", [3, *[0] * 31], VALUES_310B),
        value(
            "auto n = z.ReinterpretCast<int16_t>(); Duplicate(n, int16_t(-3), 2); Abs(n, n, 2);",
            as_floats([3, 3], np.int16),
            VALUES_310B,
        ),
    ],
)
def test_a_call_computes_what_the_chip_does(cases, case, expected):
    rows = np.array([first(ROW), [0] * ROW, [-1] * ROW, [0] * ROW], np.float32)
    cases.run(case, rows, chip="310b" if cases is VALUES_310B else "910b1")
    np.testing.assert_array_equal(rows[2, : len(expected)], expected)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (VALUES_310B.add("SyncAll();"), "310b has no SyncAll"),
        (VALUES_310B.add("SetAtomicMax<float>();"), "310b has no SetAtomicMax"),
        (
            VALUES_310B.add(in_ub("auto n = x.ReinterpretCast<int16_t>(); AddRelu(n, n, n, 8);")),
            "no AddRelu for int16",
        ),
    ],
)
def test_a_call_that_the_chip_lacks_is_refused_for_that_chip_alone(case, message):
    with pytest.raises(KernelError, match=message):
        VALUES_310B.run(case, chip="310b")
    assert len(VALUES_310B.run(case, chip="910b1").launches) == 1


POINTERS = Cases(head=HEAD)
READS_ONLY = POINTERS.add(
    in_ub("GM Duplicate(y, p[0], 8);").replace("DataCopy(At<float>(rows, 0), all, 4 * ROW);", "")
)


def test_reads_through_a_pointer_join_the_program_only_where_the_launch_writes_that_memory():
    assert "PointerAccess" not in POINTERS.run(READS_ONLY).labels.name


ALL_OF_L0B = CUBE.add("TPipe pipe; TBuf<TPosition::B2> right; pipe.InitBuffer(right, 2 * 65536);")


def test_one_buffer_that_is_larger_than_l0b_only_warns():
    (hazard,) = CUBE.run(ALL_OF_L0B).hazards
    assert hazard.kind == "discouraged"
    assert "131072 B is larger than L0B" in hazard.message

"""The rewriters of values, on text alone."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.patches.values import REWRITERS
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling, Split, SplitMatmul
from aicprof.profiler.edits.matmul.tiling import WholeTiling
from aicprof.profiler.edits.queues import Declared, SetBuffers, ShrinkAndDouble
from aicprof.profiler.edits.tiling import AlignTiles, ScaleTiles, SetBlocks, ShareEvenly
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe
from aicprof.profiler.model.program import Buffer


def lines_with(pattern, files):
    return [
        Location(name, number)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        if re.search(pattern, line)
    ]


def ways(change, files, blocks=8, params=None, inputs=None):
    """For each way, the lines that it changes. Each queue has one buffer of 4,096 B, as each copy has."""
    buffers = [
        Buffer("queue", verbatim("VECIN"), Memory.UB, 0, 4096, line)
        for line in lines_with(r"InitBuffer|\.queue", files)
    ]
    launch = SimpleNamespace(
        location=Location("generated", 1),
        products=[],
        blocks=[SimpleNamespace(kind=CoreKind.VECTOR)] * blocks,
    )
    copies = [
        SimpleNamespace(location=line, pipe=Pipe.MTE2, operands=[SimpleNamespace(total_bytes=4096)])
        for line in lines_with(r"DataCopy(Pad)?\(", files)
    ]
    program = SimpleNamespace(buffers=buffers, forms=copies, launches=[launch])
    profile = SimpleNamespace(program=program, source=SimpleNamespace(params=inputs or {}))
    texts = {Path(name): text for name, text in files.items()}
    tree = SourceTree(texts, {name: Path(name) for name in files}, params or {}, profile)
    found = []
    for edits in REWRITERS[type(change)](change, tree):
        after = dict(texts)
        for path, start, end, text in sorted(edits, reverse=True):
            after[path] = after[path][:start] + text + after[path][end:]
        before = {line for text in texts.values() for line in text.split("\n")}
        found.append(
            [line.strip() for text in after.values() for line in text.split("\n") if line not in before]
        )
    return found


def set_blocks(count, files, **options):
    [location, *_] = [*lines_with(r"<<<|\]\(", files), Location("generated", 1)]
    return ways(SetBlocks(count, location=location), files, **options)


SPLIT_EVENLY = """
constexpr int32_t TOTAL_LENGTH = 8 * 2048;
constexpr int32_t USE_CORE_NUM = 8;
constexpr int32_t TILE_NUM = 8;  // TILE_NUM = 1 is too few
constexpr int32_t BUFFER_NUM = 1;
constexpr int32_t TILE_LENGTH = TOTAL_LENGTH / USE_CORE_NUM / TILE_NUM / BUFFER_NUM;
class Kernel {
    __aicore__ inline void Init() {
        pipe.InitBuffer(in, BUFFER_NUM, TILE_LENGTH * sizeof(half));
    }
    TQue<TPosition::VECIN, BUFFER_NUM> in;
};
void run(uint32_t blockDim, void* stream) { add<<<blockDim, nullptr, stream>>>(x); }
int main() {
    uint32_t blockDim = 8;
    run(blockDim, stream);
}
"""
PROJECT = {
    "host.cpp": """#include "tiling.h"
static Status Tiling(Context* context) {
    uint32_t coreNum = platform.GetCoreNumAiv();
    uint32_t length = 0;
    length = ubSize / 3 / UNIT * UNIT;
    if (length > total) { length = total; }
    uint32_t perCore = CeilDiv(total, coreNum);
    tiling.set_tileLength(length);
    context->SetBlockDim(CeilDiv(total, perCore));
}
""",
    "kernel.cpp": """
template <typename T> class Kernel {
public:
    __aicore__ inline void Init(GM_ADDR x, uint32_t given);
    uint32_t count = 0;
};
template <typename T> __aicore__ inline void Kernel<T>::Init(GM_ADDR x, uint32_t given) {
    this->count = given;
    pipe.InitBuffer(in, 1,
                    this->count * sizeof(T));
}
extern "C" __global__ __aicore__ void add(GM_ADDR x) { Kernel<half> op; op.Init(x, data.tileLength); }
""",
}
PYTHON = """
@ac.kernel
def add(x, step, slots):
    größe = "é"; queue = pipe.queue(ac.VECIN, slots, size=step, dtype=x.dtype)
    ac.add(x, 1, 2)

def main(n=65536, tile=1024, buffers=1, cores=8):
    add[cores, stream](x, tile, slots=buffers)
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("#define TILE 256 // elements\nvoid f() { SIZED(TILE); }", "#define TILE 512 // elements"),
        ("#define TILE (1 << 8)\r\nvoid f() { SIZED(TILE); }", "#define TILE (512)"),
        ("const int A = 1, TILE = 0x100U;\nvoid f() { SIZED(TILE); }", "const int A = 1, TILE = 512U;"),
        ("namespace n { constexpr int TILE{256}; }\nvoid f() { SIZED(n::TILE); }", "TILE{512}"),
        (
            "template <class T, int TILE> struct K { void f() { SIZED(TILE); } };\nK<A<half>, 256> k;",
            ", 512>",
        ),
        ("template <int TILE = 256>\nvoid f() { SIZED(TILE); }", "TILE = 512"),
        (
            "struct K { K(int n) : a{1}, tile(n) {} void f() { SIZED(tile); } };\nvoid g() { K k(256); }",
            "k(512)",
        ),
        ("struct T { int n; int tile; };\nvoid f(T t) { SIZED(t.tile); }\nT t = {256, 256};", "{256, 512}"),
        ("void f(T* t) { SIZED((uint32_t)t->tile); }\nvoid g() { T t{.tile = 256}; }", ".tile = 512"),
        ("void get(int& out) { out = 256; }\nvoid f() { int tile; get(tile); SIZED(tile); }", "out = 512"),
        ("const int TILE = 256;\nvoid f(int n) { int c = n < TILE ? n : TILE; SIZED(c); }", "TILE = 512"),
        ("int tile = 64;\nvoid f() { { int tile = 32; }\nint tile = 256;\nSIZED(tile); }", "int tile = 512;"),
    ],
)
def test_a_tile_is_followed_to_where_it_is_set(source, expected):
    source = re.sub(r"SIZED\((.*?)\);", r"pipe.InitBuffer(in, 1, \1 * sizeof(half));", source)
    [line] = ways(ScaleTiles(2), {"k.asc": source})[0]
    assert expected in line


def test_a_function_with_other_parameters_is_not_taken_for_a_caller():
    source = "void Init(int tile) { pipe.InitBuffer(in, 1, tile); }\nvoid f() { a.Init(64); b.Init(8, x); }"
    assert ways(ScaleTiles(2), {"k.asc": source}) == [["void f() { a.Init(128); b.Init(8, x); }"]]


def test_a_number_of_tiles_goes_the_other_way():
    assert ways(ScaleTiles(4), {"k.asc": SPLIT_EVENLY})[0] == [
        "constexpr int32_t TILE_NUM = 2;  // TILE_NUM = 1 is too few"
    ]


def test_a_computed_tile_is_halved_in_the_host_and_keeps_its_alignment():
    assert ways(ScaleTiles(0.5), PROJECT) == [["length = (ubSize / 3 / UNIT + 1) / 2 * UNIT;"]]


def test_half_of_a_constant_tile_keeps_its_alignment():
    source = "const int TILE = 5776;\nvoid f() { pipe.InitBuffer(in, 1, TILE * 2); }"
    assert ways(ScaleTiles(0.5), {"k.asc": source}) == [[f"const int TILE = {5776 // 2 // 16 * 16};"]]


def test_the_copy_of_the_tile_in_the_host_changes_with_it():
    files = {
        "k.h": "const int TILE = 512;\nvoid f() { pipe.InitBuffer(in, 1, TILE); }",
        "h.cpp": "int tileLen = 512;",
    }
    assert ways(ScaleTiles(2), files)[0] == ["const int TILE = 1024;", "int tileLen = 1024;"]


def test_the_shape_is_not_taken_for_a_tile():
    source = "const int TOTAL = 4096, UNIT = 32;\nvoid f() { pipe.InitBuffer(in, 1, TOTAL * UNIT); }"
    with pytest.raises(NoPatchError, match="length of a tile"):
        ways(ScaleTiles(2), {"k.asc": source})


def test_a_count_of_buffers_changes_at_its_constant():
    source = SPLIT_EVENLY.replace(" / BUFFER_NUM", "")
    assert ways(SetBuffers(2), {"k.asc": source})[0] == ["constexpr int32_t BUFFER_NUM = 2;"]


def test_a_constant_that_also_divides_the_tile_is_the_second_choice():
    assert ways(SetBuffers(2), {"k.asc": SPLIT_EVENLY}) == [
        ["pipe.InitBuffer(in, 2, TILE_LENGTH * sizeof(half));"],
        ["constexpr int32_t BUFFER_NUM = 2;"],
    ]


def test_a_tile_that_is_a_share_of_ub_follows_the_count():
    source = "const int N = 1;\nvoid f() { pipe.InitBuffer(in, N, ubSize / N); }"
    assert ways(SetBuffers(2), {"k.asc": source})[0] == ["const int N = 2;"]


def test_a_queue_that_was_not_chosen_keeps_its_buffers():
    source = "const int N = 1;\nvoid f() {\npipe.InitBuffer(in, N, 64);\npipe.InitBuffer(out, N, 64);\n}"
    change = SetBuffers(2, (Declared(1, Location("k.asc", 4)),))
    assert ways(change, {"k.asc": source})[0] == ["pipe.InitBuffer(out, 2, 64);"]


def test_buffers_shrink_only_if_their_size_is_a_constant():
    source = "const int MOST = 2048;\nvoid f() {\npipe.InitBuffer(in, 1, MOST * sizeof(half));\n}"
    change = ShrinkAndDouble(((Declared(0, Location("k.asc", 3)), 1024),))
    assert ways(change, {"k.asc": source}) == [
        ["const int MOST = 512;", "pipe.InitBuffer(in, 2, MOST * sizeof(half));"],
        ["pipe.InitBuffer(in, 2, 1024);"],
    ]
    with pytest.raises(NoPatchError, match="only this shape"):
        ways(change, {"k.asc": source.replace("2048", "shape.cols")})


def test_the_kernel_and_its_host_get_the_same_number_of_blocks():
    assert set_blocks(16, {"k.asc": SPLIT_EVENLY})[0] == [
        "constexpr int32_t USE_CORE_NUM = 16;",
        "constexpr int32_t TILE_NUM = 4;  // TILE_NUM = 1 is too few",
        "uint32_t blockDim = 16;",
    ]


def test_fewer_blocks_cap_the_cores_from_which_the_shares_are_computed():
    assert set_blocks(12, PROJECT, blocks=48)[0] == [
        "#include <algorithm>",
        "uint32_t coreNum = std::min<uint32_t>(platform.GetCoreNumAiv(), 12);",
    ]


def test_a_limit_inside_min_is_raised():
    source = """void f() { context->SetBlockDim(std::min(4u, platform.GetCoreNumAiv()));
int tile = std::min(256, n > 0 ? n : 1); pipe.InitBuffer(in, 1, tile); }"""
    assert "std::min(24u, " in set_blocks(24, {"k.cpp": source}, blocks=4)[0][0]
    assert "std::min(512, " in ways(ScaleTiles(2), {"k.cpp": source})[0][0]


def test_a_computed_number_of_blocks_is_not_replaced_by_a_larger_constant():
    with pytest.raises(NoPatchError, match="computed from the shape"):
        set_blocks(12, PROJECT, blocks=4)


def test_a_value_from_the_command_line_is_left_to_the_user():
    source = "int main(int argc, char** argv) {\nint cores = atoi(argv[1]);\nadd<<<cores>>>(x);\n}"
    with pytest.raises(NoPatchError, match=r"k\.asc:2: `cores` comes from the command line"):
        set_blocks(16, {"k.asc": source})


def test_python_values_change_in_the_defaults_of_main():
    files = {"k.py": PYTHON}
    assert ways(ScaleTiles(4), files) == [["def main(n=65536, tile=4096, buffers=1, cores=8):"]]
    assert set_blocks(40, files)[0] == ["def main(n=65536, tile=1024, buffers=1, cores=40):"]
    assert ways(SetBuffers(2), files) == [
        ["def main(n=65536, tile=1024, buffers=2, cores=8):"],
        ['größe = "é"; queue = pipe.queue(ac.VECIN, 2, size=step, dtype=x.dtype)'],
    ]


def test_a_tile_grows_from_the_value_that_was_given():
    [[line]] = ways(ScaleTiles(2), {"k.py": PYTHON}, params={"tile": 64})
    assert "tile=128" in line


OPERATOR = {
    "host.cpp": """#include <algorithm>
const int BUFFER_NUM = 1;
Status Prepare(gert::TilingParseContext* context) {
    compileInfo->cores = platform.GetCoreNumAiv();
    platform.GetCoreMemSize(CoreMemType::UB, compileInfo->ubSize);
}
Status Tiling(gert::TilingContext* context) {
    int64_t coreNum = compileInfo->cores;
    tiling->share = CeilDiv(total, coreNum);
    tiling->most = compileInfo->ubSize / BUFFER_NUM / 4;
    context->SetBlockDim(CeilDiv(total, tiling->share));
}
""",
    "kernel.cpp": """constexpr int BUFFER_NUM = 1;
void f() {
    pipe.InitBuffer(in, BUFFER_NUM, data.most * 2);
    for (int at = 0; at < data.share; at += data.most) {}
}
""",
}
BY_PIECES = {
    "host.cpp": """const int ELEMENTS_EACH_CORE = 24 * 1024;
void f() { context->SetBlockDim(std::min(cores, CeilDiv(total, ELEMENTS_EACH_CORE))); }
""",
    "kernel.cpp": """constexpr int PP_ELEMENT_NUM = 24576;
void f() {
    int passes = data.total / PP_ELEMENT_NUM, count = PP_ELEMENT_NUM;
    if (isLast) { count = data.total % PP_ELEMENT_NUM; }
    DataCopyExtParams params{1, count * sizeof(T), 0, 0, 0};
    DataCopyPad(a, x, params);
}
""",
}
ELEMENTS = "context->GetInputShape(1)->GetStorageShape().GetShapeSize()"
INPUTS = {"gamma": "float16:4096", "x": "float16:8x4096", "epsilon": "1e-06"}


def test_a_cap_on_the_cores_grows_with_the_largest_input_and_stands_where_the_shapes_are_known():
    assert set_blocks(4, OPERATOR, blocks=48, inputs=INPUTS)[0] == [
        "int64_t coreNum = std::min<uint32_t>(compileInfo->cores, "
        f"std::max<int64_t>(4, {ELEMENTS} / {8 * 4096 // 4}));"
    ]


def test_a_tile_that_gives_the_blocks_is_capped_at_a_share_of_the_input():
    files = {
        **OPERATOR,
        "host.cpp": OPERATOR["host.cpp"].replace("total, tiling->share", "total, tiling->most"),
    }
    [line] = set_blocks(8, files, blocks=1, inputs=INPUTS)[0]
    assert line.endswith(f"/ 4, std::max<int64_t>({ELEMENTS} / {8 * 4096}, 1) * 4096);")


def test_a_constant_share_gives_more_blocks_together_with_its_copy_in_the_kernel():
    assert set_blocks(8, BY_PIECES, blocks=2, inputs=INPUTS)[0] == [
        "const int ELEMENTS_EACH_CORE = 4096;",
        "constexpr int PP_ELEMENT_NUM = 4096;",
    ]


def test_a_limit_that_an_if_applies_is_raised():
    source = "void f() { int n = CeilDiv(total, tile);\nif (n > 8) n = 8;\ncontext->SetBlockDim(n); }"
    assert "n = 32;" in set_blocks(32, {"k.cpp": source})[0][0]


def test_only_the_variant_that_ran_changes():
    source = """struct Config { int splitM; int splitN; int piece; };
template <int piece> void add() { for (int at = 0; at < all; at += piece) DataCopy(a, x[at], piece); }
Config config() { if (isFirst) { return Config{1, 1, 2048}; }
return Config{40, 2, 16384}; }
int main() { add<cfg.piece><<<cfg.splitM * cfg.splitN>>>(x); }"""
    assert "Config{1, 1, 4096}" in "".join(*ways(ScaleTiles(2), {"k.asc": source}))
    [line] = set_blocks(48, {"k.asc": source}, blocks=1)[0]
    assert "Config{48, 1, 2048}" in line


def test_values_that_divide_a_length_evenly_follow_the_exact_one():
    counts = [way[-1] for way in set_blocks(48, {"k.asc": SPLIT_EVENLY})]
    assert counts[:2] == ["uint32_t blockDim = 48;", "uint32_t blockDim = 32;"]
    assert "TILE_NUM = 4;" in ways(ScaleTiles(3), {"k.asc": SPLIT_EVENLY})[0][0]
    source = "const int TILE = 256;\nvoid f() { pipe.InitBuffer(in, 1, TILE); }"
    assert ways(ScaleTiles(6), {"k.asc": source}) == [["const int TILE = 1536;"], ["const int TILE = 1024;"]]


def test_a_tile_under_any_name_is_known_by_the_loop_that_it_cuts_and_its_tail_follows_it():
    assert ways(ScaleTiles(0.5), BY_PIECES)[0] == [
        "const int ELEMENTS_EACH_CORE = 12288;",
        "constexpr int PP_ELEMENT_NUM = 12288;",
    ]
    assert ways(ScaleTiles(2), OPERATOR) == [["tiling->most = compileInfo->ubSize / BUFFER_NUM / 4 * 2;"]]


def test_a_host_that_fills_ub_makes_smaller_buffers_from_less_of_it():
    assert ways(ScaleTiles(0.5), OPERATOR)[0] == ["compileInfo->ubSize /= 2;"]
    change = ShrinkAndDouble(((Declared(0, Location("kernel.cpp", 3)), 1024),))
    assert any("compileInfo->ubSize /= 2;" in way for way in ways(change, OPERATOR))


def test_the_count_of_buffers_by_which_a_host_divides_ub_changes_with_the_kernels():
    assert ways(SetBuffers(2), OPERATOR)[0] == ["const int BUFFER_NUM = 2;", "constexpr int BUFFER_NUM = 2;"]


def test_a_host_that_does_not_know_the_count_gets_less_ub_so_that_no_other_shape_overflows():
    files = {**OPERATOR, "host.cpp": OPERATOR["host.cpp"].replace(" / BUFFER_NUM", "")}
    assert ways(SetBuffers(3), files)[0] == ["compileInfo->ubSize /= 3;", "constexpr int BUFFER_NUM = 3;"]


def test_shares_become_more_even_with_smaller_pieces():
    first, second = ways(ShareEvenly(), BY_PIECES)[:2]
    assert [line[-6:] for line in (*first, *second)] == ["12288;", "12288;", " 6144;", " 6144;"]


def test_a_tile_is_rounded_down_to_whole_lines_and_a_share_up_if_the_blocks_follow_it():
    tile = "tiling->most = compileInfo->ubSize / BUFFER_NUM / 4 / 256 * 256;"
    share = "tiling->share = (CeilDiv(total, coreNum) + 255) / 256 * 256;"
    assert ways(AlignTiles(512), OPERATOR)[0] == [share, tile]
    fixed = {**OPERATOR, "host.cpp": OPERATOR["host.cpp"].replace("CeilDiv(total, tiling->share)", "coreNum")}
    assert ways(AlignTiles(512), fixed)[0] == [tile]


MATMUL = """
constexpr int BASE_M = 64, STEP = 1, CORES = 2;
void product() { Matmul<A, B, C, Bias> mm; }
int main() {
    tiler.SetDim(CORES), tiler.SetShape(512, 1024, k);
    tiler.SetFixSplit(BASE_M, 256, -1);
    if (tiler.GetTiling(tiling) != 0) {
        return 1;
    }
    tiling.stepKa = tiling.stepKb = STEP, tiling.depthA1 = tiling.depthB1 = 2 * STEP;  // in L1
    product<<<CORES>>>(tiling);
}
"""
BEFORE = WholeTiling(64, 256, 64, 1, 1, 2, 2, True, False, False, False)


def retiled(files, **fields):
    location = Location(next(iter(files)), 1)
    return ways(SetMatmulTiling(BEFORE._replace(**fields), BEFORE, location=location), files)


def test_a_whole_tiling_goes_into_the_constants_the_tiler_and_new_lines():
    deeper = {"step_a": 4, "step_b": 4, "depth_a": 8, "depth_b": 8}
    assert retiled({"k.asc": MATMUL}, base_m=128, in_steps=True, **deeper)[0] == [
        "constexpr int BASE_M = 128, STEP = 4, CORES = 2;",
        "void product() { Matmul<A, B, C, Bias, CFG_MDL> mm; }",
        "tiler.SetFixSplit(BASE_M, 256, 64);",
        "tiling.stepM = 1;",
        "tiling.stepN = 1;",
        "tiling.dbL0A = 2;",
        "tiling.dbL0B = 2;",
        "tiling.dbL0C = 1;",
        "tiling.iterateOrder = 0;",
    ]


def test_fields_that_shared_a_value_can_part():
    lines = retiled({"k.asc": MATMUL}, step_a=4, depth_a=8)[0]
    assert {"tiling.stepKa = 4;", "tiling.depthA1 = 8;"} <= set(lines)
    assert not any("stepKb" in line for line in lines)


def test_no_field_is_left_to_the_tiler_as_the_vendors_may_choose_another_value():
    source = "int main() {\ntiler.GetTiling(tiling);\n}"
    by_the_tiler, by_fields = retiled({"k.asc": source}, step_a=4, depth_a=8)
    unchanged = {"tiling.stepKb = 1;", "tiling.depthB1 = 2;", "tiling.dbL0C = 1;"}
    assert {"tiler.SetFixSplit(64, 256, 64);", *unchanged} <= set(by_the_tiler)
    assert {"tiling.baseM = 64;", "tiling.baseN = 256;", "tiling.baseK = 64;", *unchanged} <= set(by_fields)


def test_a_split_sets_the_tiler_and_the_launch():
    change = SplitMatmul(24, True, Split(128, 256, 16), location=Location("k.asc", 11))
    assert ways(change, {"k.asc": MATMUL}) == [
        ["constexpr int BASE_M = 64, STEP = 1, CORES = 16;", "tiler.SetSingleShape(128, 256);"]
    ]


def test_a_product_of_any_shape_gets_more_blocks_from_its_tiler_and_no_fixed_split():
    files = {"k.asc": MATMUL.replace("512", "m").replace("<<<CORES", "<<<tiling.usedCoreNum")}
    with pytest.raises(NoPatchError, match="only this shape"):
        ways(SplitMatmul(24, True, Split(128, 256, 16)), files)
    assert set_blocks(24, files, blocks=2)[0] == ["constexpr int BASE_M = 64, STEP = 1, CORES = 24;"]


def test_a_tiling_in_python_gets_the_fields_that_it_lacks():
    source = "ROWS = 64\nmm = Matmul(pipe, MatmulTiling(ROWS, step_a=1))\n"
    assert retiled({"k.py": source}, base_m=128, depth_b=4)[0] == [
        "ROWS = 128",
        "mm = Matmul(pipe, MatmulTiling(ROWS, step_a=1, depth_b=4))",
    ]

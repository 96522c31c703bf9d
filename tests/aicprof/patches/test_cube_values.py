"""The rewriters for Cube and mixed kernels. Their text comes first, and then a run."""

from pathlib import Path
from types import SimpleNamespace

import pytest

import aicprof
from aicprof.patches.rewriting import NoPatchError, SourceTree
from aicprof.patches.values import REWRITERS
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.edits.bands import OrderInBands
from aicprof.profiler.edits.editor import PointlessError
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling, Split, SplitMatmul, Unsplit, best_split
from aicprof.profiler.edits.matmul.smaller_tiles import CutTilesOfC
from aicprof.profiler.edits.matmul.tiling import WholeTiling
from aicprof.profiler.edits.stages import RunAhead, StartNextTile
from aicprof.profiler.model.product import Product

HERE = Location("k.asc", 1)
BEFORE = WholeTiling(64, 256, 64, 1, 1, 2, 2, True, False, False, False)


def texts(change, source, kind="norm"):
    """The source after each way."""
    launch = SimpleNamespace(products=[SimpleNamespace(location=HERE, kind=kind)])
    profile = SimpleNamespace(program=SimpleNamespace(launches=[launch]))
    tree = SourceTree({Path("k.asc"): source}, {"k.asc": Path("k.asc")}, {}, profile)
    found = []
    for edits in REWRITERS[type(change)](change, tree):
        text = source
        for _, start, end, new in sorted(edits, reverse=True):
            text = text[:start] + new + text[end:]
        found.append(text)
    return found


def retiled(source, kind, **fields):
    return texts(SetMatmulTiling(BEFORE._replace(**fields), BEFORE, location=HERE), source, kind)[0]


SHAPE = "constexpr int ROWS = 64;\nconstexpr MatmulShapeParams SHAPE = {512, 512, 512, ROWS, 256, 64};\n"


def test_a_constant_tiling_gets_its_bases_in_the_shape_and_its_steps_after_it_is_made():
    source = f"""{SHAPE}constexpr MatmulApiStaticTiling Made() {{
    auto made = GetMatmulApiTiling<A, B, C, Bias>(GetMMConfig<MatmulConfigMode::CONFIG_NORM>(SHAPE));
    made.stepKa = 1;
    return made;
}}
void product() {{ Matmul<A, B, C, Bias, Made()> mm; }}
"""
    text = retiled(source, "constant", base_m=128, base_k=32, step_a=4, depth_a=8, in_steps=True)
    for expected in ("ROWS = 128;", "ROWS, 256, 32}", "stepKa = 4;", "made.depthA1 = 8;", "::CONFIG_MDL>"):
        assert expected in text
    assert text.index("depthA1") < text.index("return made")


def test_a_tiling_that_is_constexpr_at_once_passes_through_a_function_before_its_class():
    source = f"""{SHAPE}// The kernel.
template <typename A> struct Kernel {{
    static constexpr auto TILING = AscendC::GetMatmulApiTiling<A, A, A, A>(CONFIG);
}};
"""
    text = retiled(source, "constant", depth_b=4)
    assert "TILING = WithSteps(AscendC::GetMatmulApiTiling<A, A, A, A>(CONFIG));" in text
    assert text.index("SHAPE") < text.index("tiling.depthB1 = 4;") < text.index("// The kernel.")


def test_a_constant_tiling_whose_bases_are_not_found_is_refused():
    with pytest.raises(NoPatchError, match="base sizes"):
        retiled("constexpr auto TILING = GetMatmulApiTiling<A, B, C, D>(CONFIG);", "constant", base_m=128)


@pytest.mark.parametrize(
    ("norm", "mdl"),
    [
        ("CFG_NORM", "CFG_MDL"),
        ("GetNormalConfig(true)", "GetMDLConfig(true)"),
        ("GetNormalConfig(true, false, true)", "GetMDLConfig(true, false, 0, true)"),
    ],
)
def test_a_configuration_that_a_function_makes_becomes_mdl(norm, mdl):
    source = f"""constexpr MatmulConfig Own() {{ auto own = {norm}; own.enableEnd = false; return own; }}
constexpr MatmulConfig OWN = Own();
void product() {{ Matmul<A, B, C, Bias, OWN> mm; }}
int main() {{ tiler.GetTiling(tiling); }}
"""
    assert f"auto own = {mdl};" in retiled(source, "norm", in_steps=True)


def test_a_kernel_for_one_block_gets_offsets_and_tails():
    source = """void product() {
    mm.SetTensorA(a);
    mm.SetTensorB(b, true);
    mm.SetBias(bias);
    mm.IterateAll(c);
}
int main() { tiler.SetShape(200, 512, 64); tiler.GetTiling(tiling); product<<<1>>>(); }
"""
    whole = Unsplit(Location("k.asc", 5), 200, 512, 64, 64, 512)
    [text] = texts(SplitMatmul(24, True, Split(128, 256, 4), whole, location=Location("k.asc", 7)), source)
    assert [line.strip() for line in text.split("\n")[2:9]] == [
        "const int64_t partRow = AscendC::GetBlockIdx() % 2 * 128;",
        "const int64_t partColumn = AscendC::GetBlockIdx() / 2 * 256;",
        "mm.SetTail(partRow + 128 <= 200 ? 128 : 72, 256);",
        "mm.SetTensorA(a[partRow * 64]);",
        "mm.SetTensorB(b[partColumn * 64], true);",
        "mm.SetBias(bias[partColumn]);",
        "mm.IterateAll(c[partRow * 512 + partColumn]);",
    ]
    assert "product<<<4>>>" in text


def part_of(m, n):
    return Product(HERE, "mdl", 16, m, n, 64, 64, 64, 64, 2, 2, 1, 1, doubles_l0=True)


@pytest.mark.parametrize(
    ("part", "split"),
    [
        ((256, 512), Split(64, 512, 8)),  # only M is cut, and a part has at least one tile's rows
        ((512, 256), Split(512, 64, 8)),
        ((256, 256), Split(128, 128, 16)),
        ((512, 512), Split(128, 128, 16)),  # one block shows no side
    ],
)
def test_a_split_keeps_to_the_sides_that_the_kernel_cuts(part, split):
    assert best_split(part_of(*part), 512, 512, 16, in_tiles=True) == split


def test_no_split_helps_where_the_side_that_is_cut_is_down_to_one_tile():
    with pytest.raises(PointlessError, match="same sides"):
        best_split(part_of(64, 512), 512, 512, 24, in_tiles=True)


def test_a_kernel_without_a_tail_is_given_none_where_that_costs_little():
    """Of 42 tiles, 24 cores take 2 each. In fractals, 7 of the 168 are 24 parts, and so are even too."""
    assert best_split(part_of(1344, 64), 2688, 64, 24, in_tiles=False) == Split(112, 64, 24)
    # 160 fractals: 7 each leave a tail, and 8 each do not.
    assert best_split(part_of(1280, 64), 2560, 64, 24, in_tiles=False) == Split(128, 64, 20)
    assert best_split(part_of(1536, 64), 2560, 64, 24, in_tiles=False) == Split(112, 64, 23)


def test_bands_go_into_the_block_swizzle_along_either_side():
    source = "using Order = typename Block::GemmIdentityBlockSwizzle<3, 0>;\n"
    change = OrderInBands(0, 1, verbatim("a"), 8)
    assert texts(change, source) == [source.replace("3, 0", "8, 0"), source.replace("3, 0", "8, 1")]
    with pytest.raises(NoPatchError, match="new code"):
        texts(change, "int main() {}")


def test_the_cores_work_further_ahead_by_the_constant_that_says_how_far():
    source = "constexpr int workspaceStages = 2, workspaceSlotSize = 4, l1Stages = 2, PRE_LAUNCH = 0;"
    assert texts(RunAhead(), source) == [source.replace("workspaceStages = 2", "workspaceStages = 3")]
    assert texts(StartNextTile(), source)[0] == source.replace("LAUNCH = 0", "LAUNCH = 1")
    with pytest.raises(NoPatchError, match="new code"):
        texts(RunAhead(), "constexpr int l1Stages = 2;")


@pytest.mark.parametrize(
    "shape", ["GemmShape<{}, {}, 64>", "Shape<_{}, _{}, _64>", "Shape<Int<{}>, Int<{}>, K>"]
)
def test_smaller_tiles_of_c_go_into_the_shapes_for_l1_and_l0(shape):
    source = f"using L1Tile = {shape}; using L0Tile = {shape}; using Other = {shape};"
    narrower = texts(CutTilesOfC(24, (100, 64), (100, 256)), source.format(*(128, 256) * 3))
    assert narrower == [source.format(128, 64, 128, 64, 128, 256)]


def test_smaller_tiles_for_idle_blocks_gain_what_is_predicted():
    analysis = aicprof.patch("matmul", {"m": 256, "n": 512, "k": 1024, "cores": 16})
    planned, made = analysis.plan.steps[0], analysis.patch.steps[0]
    assert planned.rule == made.rule == "cube-use"
    assert planned.gain_us > 0.1 * analysis.duration_us
    assert planned.duration_us == pytest.approx(made.duration_us, rel=0.05)


ON_ONE_CORE = """#include <vector>
#include "acl/acl.h"
#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
using namespace AscendC;
constexpr int M = 200, N = 512, K = 1024;
using In = MatmulType<TPosition::GM, CubeFormat::ND, float>;
constexpr MatmulShapeParams SHAPE = {M, N, K, 32, 64, 32};
constexpr MatmulConfig CONFIG = GetMMConfig<MatmulConfigMode::CONFIG_NORM>(SHAPE);
constexpr auto TILING = GetMatmulApiTiling<In, In, In, In>(CONFIG);

__global__ __cube__ void product(GM_ADDR x, GM_ADDR y, GM_ADDR z)
{
    TPipe pipe;
    GlobalTensor<float> a, b, c;
    a.SetGlobalBuffer((__gm__ float*)x), b.SetGlobalBuffer((__gm__ float*)y);
    c.SetGlobalBuffer((__gm__ float*)z);
    Matmul<In, In, In, In, TILING> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, (TCubeTiling*)nullptr);
    mm.SetOrgShape(M, N, K);
    mm.SetTensorA(a);
    mm.SetTensorB(b);
    mm.IterateAll(c);
    mm.End();
}

void* Filled(size_t count)
{
    std::vector<float> values(count);
    for (size_t place = 0; place < count; ++place) values[place] = place % 13;
    void* memory;
    aclrtMalloc(&memory, 4 * count, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(memory, 4 * count, values.data(), 4 * count, ACL_MEMCPY_HOST_TO_DEVICE);
    return memory;
}

int main()
{
    aclInit(nullptr);
    aclrtSetDevice(0);
    product<<<1>>>(Filled(M * K), Filled(K * N), Filled(M * N));
    aclrtSynchronizeDevice();
}
"""


def test_a_product_on_one_core_with_a_constant_tiling_gets_what_its_plan_says(folder):
    (folder / "one.asc").write_text(ON_ONE_CORE)
    analysis = aicprof.patch(folder / "one.asc")
    before_us, patch = analysis.duration_us, analysis.patch
    assert {"core-count", "matmul-tiling"} <= {step.rule for step in patch.steps}, patch.left_out
    assert before_us - patch.duration_us > 0.95 * (before_us - analysis.plan.duration_us)

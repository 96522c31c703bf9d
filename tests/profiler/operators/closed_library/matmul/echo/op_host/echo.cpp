// Puts into its tiling what the library that `ask` names has answered, for a product of m by 64 by 128.
#include "../op_kernel/echo_key.h"
#include "op_cache_tiling.h"
#include "runtime_kb_api.h"

namespace tuningtiling {
BEGIN_TUNING_TILING_DEF(EchoTuned)
TUNING_TILING_DATA_FIELD_DEF(uint32_t, m_dim);
TUNING_TILING_DATA_FIELD_DEF(uint8_t, k_l0);
END_TUNING_TILING_DEF
REGISTER_TUNING_TILING_CLASS(Echo, EchoTuned);
}  // namespace tuningtiling

namespace optiling {
using namespace platform_ascendc;

static std::vector<int64_t> FromTiler(gert::TilingContext* context, int64_t m)
{
    BatchmatmulRunParas run{(m + 15) / 16, 4, 8, 1, m, 64, 128, ge::DT_BF16, ge::DT_BF16, ge::DT_BF16};
    run.format_a = run.format_b = run.format_out = ge::FORMAT_ND;
    CacheTilingData t{};
    if (!TilingPrepareForOpCache(context) || !GenTiling("Echo", {}, run, t, context)) return {};
    return {t.m_dim, t.n_dim, t.m_l0, t.n_l0, t.k_l0, t.kal1_16};
}

static std::vector<int64_t> FromBank(gert::TilingContext* context, int64_t m)
{
    struct __attribute__((packed)) {
        int64_t m, k = 64, n = 128, batches[8] = {1, 1, 1, 1, 1, 1, 1, 1};
        float fusions[4] = {0, 1, 1, 0};
        int32_t types[3] = {1, 1, 1}, formats[3] = {2, 2, 2};
        bool flags[7] = {false, false, false, false, true, true, true};
        uint64_t reserved[6] = {};
    } key{m};
    std::string soc;
    context->GetPlatformInfo()->GetPlatformRes("version", "SoC_version", soc);
    tuningtiling::TuningTilingDefPtr found;
    if (RuntimeKb::QueryBank(&key, sizeof key, "Echo", soc, 24, found) != 0) return {-1};
    const auto tuned = std::dynamic_pointer_cast<tuningtiling::EchoTuned>(found);
    return {tuned->m_dim, tuned->k_l0};
}

static std::vector<int64_t> FromPlatform(gert::TilingContext* context)
{
    PlatformAscendC chip(context->GetPlatformInfo());
    chip.ReserveLocalMemory(ReservedSize::RESERVED_SIZE_32K);
    chip.ReserveLocalMemory(ReservedSize::RESERVED_SIZE_16K);
    uint64_t ub = 0, l2 = 0, hbm = 0;
    chip.GetCoreMemSize(CoreMemType::UB, ub);
    chip.GetCoreMemBw(CoreMemType::L2, l2);
    PlatformAscendCManager::GetInstance("Ascend910B4")->GetCoreMemBw(CoreMemType::HBM, hbm);
    std::string clock;
    context->GetPlatformInfo()->GetPlatformRes("AICoreSpec", "cube_freq", clock);
    const int64_t workspaces = chip.GetResCubeGroupWorkSpaceSize() + chip.GetResGroupBarrierWorkSpaceSize();
    if (chip.GetSocVersion() != SocVersion::ASCEND910B || chip.GetCoreNumVector() != 0) return {};
    return {int64_t(ub), int64_t(l2), int64_t(hbm), std::stoi(clock), workspaces, chip.GetVecRegLen()};
}

static ge::graphStatus Tile(gert::TilingContext* context)
{
    const std::string ask = context->GetAttrs()->GetStr(0);
    const int64_t m = *context->GetAttrs()->GetInt(1);
    QuantBatchMatmulRunParas any;
    std::vector<int64_t> words;
    if (ask == "tiler") words = FromTiler(context, m);
    if (ask == "bank") words = FromBank(context, m);
    if (ask == "list") words = {CheckSupportConditionQbmm(QbmmType::Basic, any, 24, true)};
    if (ask == "platform") words = FromPlatform(context);
    if (words.empty()) return ge::GRAPH_FAILED;
    std::copy(words.begin(), words.end(), context->GetTilingData<EchoTiling>()->words);
    context->SetTilingKey(GET_TPL_TILING_KEY(10));
    return context->SetBlockDim(1);
}
DEVICE_IMPL_OP_OPTILING(Echo).Tiling(Tile);
}  // namespace optiling

namespace ops {
struct Echo : OpDef {
    explicit Echo(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_INT32}).Format({ge::FORMAT_ND});
        Output("y").Follow("x");
        Attr("ask").AttrType(OPTIONAL).String("nothing");
        Attr("m").AttrType(OPTIONAL).Int(16);
        AICore().AddConfig("ascend910b");
    }
};
OP_ADD(Echo);
}  // namespace ops

namespace another_operator {
ASCENDC_TPL_ARGS_DECL(Other, ASCENDC_TPL_BOOL_DECL(FLAG, 0, 1));
}

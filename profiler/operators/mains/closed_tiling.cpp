// The tiling functions that repositories declare, and that only a closed library of CANN defines.
// closed_tiling.py includes this after the repository's own headers, which have the structs. It defines
// AICPROF_REPOSITORY as the repository's folder, and AICPROF_NEEDS_NAME for each function that they declare.
#include "register/op_def_registry.h"

namespace {

aicprof::Site nowhere() { return aicprof::Site::here("", 0); }

// Asks the engine for the values of a tiling's fields. Returns none if it has no tiling.
template <typename... Arguments>
std::vector<int64_t> ask(const char* call, const std::vector<const char*>& names,
                         const Arguments&... arguments)
{
    std::vector<int64_t> values(names.size());
    const bool found = aicprof::call(nowhere(), call, aicprof::Each{names.data(), names.size()}, values.data(),
                                     AICPROF_REPOSITORY, arguments...);
    return found ? values : std::vector<int64_t>();
}

struct NumberField {
    const char* name;
    int64_t value;
    void describe() const { aicprof::list("Tuple", name, value); }
};

// For a look-up in a table of shapes that the vendor has tuned by hand.
[[maybe_unused]] bool is_not_listed(const char* function)
{
    aicprof::call(nowhere(), "Note",
                  AICPROF_TEXT("CANN's {function} gives some shapes a special tiling. Its list is not "
                               "public, so aicprof answered that this shape is not on it."),
                  aicprof::TextField{"function", function});
    return false;
}

}  // namespace

namespace optiling {

#ifdef AICPROF_NEEDS_TilingPrepareForOpCache
// It hands the chip's figures to GenTiling, and ours has them already.
bool TilingPrepareForOpCache(gert::TilingContext*) { return true; }
bool TilingPrepareForOpCache(gert::TilingParseContext*) { return true; }
#endif

#ifdef AICPROF_NEEDS_GenTiling
// The compile parameters repeat those of the run, or describe fusions that only kernels in TBE have.
bool GenTiling(const std::string& op, const BatchmatmulCompileParas&, BatchmatmulRunParas& run,
               CacheTilingData& tiling, gert::TilingContext*)
{
    // clang-format off
#define ANSWERED(F)                                                                                      \
    F(batch_dim), F(m_dim), F(n_dim), F(k_dim), F(m_l0), F(n_l0), F(k_l0), F(kal1_16), F(kbl1_16),       \
    F(m_al1), F(n_bl1), F(db_al1), F(db_bl1), F(db_l0c)
#define ASKED(F)                                                                                         \
    F(m), F(k), F(n), F(batch), F(ori_shape_m), F(ori_shape_k), F(ori_shape_n), F(dtype_a), F(dtype_b),  \
    F(dtype_out), F(format_a), F(format_b), F(format_out), F(trans_a_flag), F(trans_b_flag),             \
    F(bias_flag), F(reserved_bool), F(m_quant_check), F(n_quant_check), F(vector_pre_conv_mode)
#define NAME(field) #field
#define OF_RUN(field) NumberField{#field, static_cast<int64_t>(run.field)}
#define TAKE(field) tiling.field = *next++
    // clang-format on
    const auto values = ask("ProductTiling", {ANSWERED(NAME)}, op.c_str(), AICPROF_SOC_NAME, ASKED(OF_RUN));
    auto next = values.begin();
    ANSWERED(TAKE);
    tiling.tiling_id = 0;  // it selects a kernel in TBE. Other callers only check that it was set
    return true;
}
#endif

#ifdef AICPROF_NEEDS_CheckSupportConditionQbmm
bool CheckSupportConditionQbmm(QbmmType, QuantBatchMatmulRunParas&, uint64_t, bool)
{
    return is_not_listed(__func__);
}
#endif

#ifdef AICPROF_NEEDS_GenWqbmmTiling
bool GenWqbmmTiling(const std::string&, const WeightQuantBatchMatmulCacheTilingParas&,
                    WeightQuantBatchMatmulCacheTilingData&)
{
    return is_not_listed(__func__);
}
#endif

}  // namespace optiling

#ifdef AICPROF_NEEDS_QueryBank
namespace RuntimeKb {

uint32_t QueryBank(const void* key, size_t keyBytes, const std::string& op, const std::string& soc,
                   uint32_t cores, tuningtiling::TuningTilingDefPtr& tiling)
{
    constexpr uint32_t FOUND = 0, NOT_FOUND = 1;
    const auto make = aicprof::op::tuned_tiling_makers()[op];
    const auto tuned = make ? make() : std::make_shared<tuningtiling::TuningTilingDef>();
    const auto values = ask("TunedTiling", tuned->names_, op.c_str(), soc.c_str(), cores,
                            aicprof::Each{static_cast<const uint8_t*>(key), keyBytes});
    if (values.empty()) return NOT_FOUND;
    for (size_t index = 0; index < values.size(); ++index) tuned->setters_[index](*tuned, values[index]);
    tiling = tuned;
    return FOUND;
}

}  // namespace RuntimeKb
#endif

// A repository's declarations of functions that only a closed library of CANN defines.
#pragma once
#include "exe_graph/runtime/tiling_context.h"

namespace optiling {
struct BatchmatmulCompileParas {};
struct BatchmatmulRunParas {
    int64_t m, k, n, batch, ori_shape_m, ori_shape_k, ori_shape_n;
    int32_t dtype_a, dtype_b, dtype_out;
    ge::Format format_a, format_b, format_out;
    bool trans_a_flag, trans_b_flag, bias_flag, reserved_bool, m_quant_check, n_quant_check,
        vector_pre_conv_mode;
};
struct CacheTilingData {
    uint64_t tiling_id;
    int64_t batch_dim, m_dim, n_dim, k_dim, m_l0, n_l0, k_l0, kal1_16, kbl1_16, m_al1, n_bl1, db_al1, db_bl1,
        db_l0c;
};
enum class QbmmType { Basic };
struct QuantBatchMatmulRunParas {};

bool TilingPrepareForOpCache(gert::TilingContext*);
bool GenTiling(const std::string&, const BatchmatmulCompileParas&, BatchmatmulRunParas&, CacheTilingData&,
               gert::TilingContext*);
bool CheckSupportConditionQbmm(QbmmType, QuantBatchMatmulRunParas&, uint64_t, bool);
}  // namespace optiling

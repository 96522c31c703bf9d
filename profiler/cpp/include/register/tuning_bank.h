// The tilings that the vendor's tuner keeps in its knowledge bank. No bank is here, so none is ever found.
#pragma once

#include <memory>

// Repositories keep copies of CANN's own headers, which need its libraries. These guards leave them out.
#define __INC_REGISTER_TUNING_BANK_KEY_REGISTRY_HEADER__
#define __INC_REGISTER_TUNING_TILING_REGISTRY_HEADER__

namespace tuningtiling {
struct TuningTilingDef {
    virtual ~TuningTilingDef() {}
};
using TuningTilingDefPtr = std::shared_ptr<TuningTilingDef>;
}  // namespace tuningtiling

#define BEGIN_TUNING_TILING_DEF(Name) struct Name : ::tuningtiling::TuningTilingDef {
#define TUNING_TILING_DATA_FIELD_DEF(type, name) type name{}
#define END_TUNING_TILING_DEF \
    }                         \
    ;
#define DECLARE_SCHEMA(...)
#define DECLARE_STRUCT_RELATE_WITH_OP(...)
#define DECLARE_STRUCT_RELATE_WITH_OP_V2(...)
#define REGISTER_TUNING_TILING_CLASS(...)
#define REGISTER_OP_BANK_KEY_CONVERT_FUN(...)
#define REGISTER_OP_BANK_KEY_CONVERT_FUN_V2(...)

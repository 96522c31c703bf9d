// How a host declares the tilings that the vendor's tuner keeps in its knowledge bank. closed_tiling.h
// looks them up.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

// Repositories keep copies of CANN's own headers, which need its libraries. These guards leave them out.
#define __INC_REGISTER_TUNING_BANK_KEY_REGISTRY_HEADER__
#define __INC_REGISTER_TUNING_TILING_REGISTRY_HEADER__

namespace tuningtiling {

struct TuningTilingDef {
    using Setter = void (*)(TuningTilingDef&, int64_t);
    virtual ~TuningTilingDef() {}
    bool declare_(const char* name, Setter set)
    {
        return names_.push_back(name), setters_.push_back(set), true;
    }
    std::vector<const char*> names_;
    std::vector<Setter> setters_;
};
using TuningTilingDefPtr = std::shared_ptr<TuningTilingDef>;

}  // namespace tuningtiling

namespace aicprof::op {

// What makes an empty tuned tiling, by the operator's name.
inline auto& tuned_tiling_makers()
{
    static std::map<std::string, tuningtiling::TuningTilingDefPtr (*)()> all;
    return all;
}

template <typename Tiling>
bool register_tuned_tiling(const char* op)
{
    tuned_tiling_makers()[op] = [] { return tuningtiling::TuningTilingDefPtr(new Tiling); };
    return true;
}

}  // namespace aicprof::op

#define BEGIN_TUNING_TILING_DEF(Name)               \
    struct Name : ::tuningtiling::TuningTilingDef { \
        using Own_ = Name;
#define TUNING_TILING_DATA_FIELD_DEF(type, name)                                        \
    type name{};                                                                        \
    bool name##_declared = declare_(#name, [](TuningTilingDef& tiling, int64_t value) { \
        static_cast<Own_&>(tiling).name = static_cast<type>(value);                     \
    });
#define END_TUNING_TILING_DEF \
    }                         \
    ;
#define REGISTER_TUNING_TILING_CLASS(op_type, Name) \
    [[maybe_unused]] static const bool aicprof_tuned_##op_type = ::aicprof::op::register_tuned_tiling<Name>(#op_type);

// These tell CANN's tuner how to write a bank.
#define DECLARE_SCHEMA(...)
#define DECLARE_STRUCT_RELATE_WITH_OP(...)
#define DECLARE_STRUCT_RELATE_WITH_OP_V2(...)
#define REGISTER_OP_BANK_KEY_CONVERT_FUN(...)
#define REGISTER_OP_BANK_KEY_CONVERT_FUN_V2(...)

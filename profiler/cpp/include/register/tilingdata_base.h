// A tiling struct is a plain one. Each field also says what it is, so that the kernel gets the same struct.
#pragma once

#include "../aicprof/block_sizes.h"
#include "op_impl_registry.h"

namespace optiling {

// On a real host every tiling struct derives from this. Ours have no base with data, and convert to it.
struct TilingDef {
    size_t GetDataSize() const { return size_; }
    void SaveToBuffer(void* buffer, size_t room) const { std::memcpy(buffer, data_, std::min(room, size_)); }

    const void* data_;
    size_t size_;
};

}  // namespace optiling

namespace aicprof::op {

struct Field {
    const char *owner, *type, *name;
    size_t length;  // 0 unless it is an array
};
inline std::vector<Field> fields;
inline std::map<std::string, const char*> tilingClasses;

// From the address and size of a struct to the memory that SetDataPtr made it stand for.
inline std::map<std::pair<const void*, size_t>, void*> attached;

inline std::list<optiling::TilingDef> converted;  // to which references stay good

inline bool declare(const Field& field) { return fields.push_back(field), true; }

template <typename Own>
struct TilingStruct {
    ~TilingStruct()
    {
        if (auto own = attached.extract({this, sizeof(Own)})) SaveToBuffer(own.mapped(), sizeof(Own));
    }
    operator optiling::TilingDef&() const
    {
        return converted.emplace_back(optiling::TilingDef{this, sizeof(Own)});
    }
    size_t GetDataSize() const { return sizeof(Own); }
    void SaveToBuffer(void* buffer, size_t room) const
    {
        std::memcpy(buffer, static_cast<const void*>(this), std::min(room, sizeof(Own)));
    }
    void SetDataPtr(void* buffer) { attached[{this, sizeof(Own)}] = buffer; }
};

}  // namespace aicprof::op

// It uses the type, so that a field that is left out for its type is not declared either.
#define AICPROF_FIELD(type, name, length)      \
    static inline const bool name##_declared = \
        sizeof(type) > 0 && ::aicprof::op::declare({owner_, #type, #name, length});

#define BEGIN_TILING_DATA_DEF(Name)                              \
    struct alignas(8) Name : ::aicprof::op::TilingStruct<Name> { \
        static constexpr const char* owner_ = #Name;
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define TILING_DATA_FIELD_DEF(type, name)            \
    type name##_ = {};                               \
    void set_##name(type value) { name##_ = value; } \
    type get_##name() const { return name##_; }      \
    AICPROF_FIELD(type, name, 0)
#define TILING_DATA_FIELD_DEF_ARR(type, length, name)                                      \
    type name##_[length] = {};                                                             \
    void set_##name(const type* values) { std::memmove(name##_, values, sizeof name##_); } \
    type* get_##name() { return name##_; }                                                 \
    AICPROF_FIELD(type, name, length)
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) \
    type name = {};                              \
    AICPROF_FIELD(type, name, 0)
#define REGISTER_TILING_DATA_CLASS(op_type, Name) \
    AICPROF_AT_START = (::aicprof::op::tilingClasses[#op_type] = #Name);

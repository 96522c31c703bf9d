// The attributes of an operator's call, as its host code reads them.
//
// On a chip an attribute has the type in which its caller passes it. For a hand-written aclnn call that need
// not be the type in the definition, so each reading here converts the value to the type that it asks for.
#pragma once

#include "../aicprof/engine.h"
#include "standard.h"

namespace gert {

struct ContinuousVector {
    size_t GetSize() const { return count_; }
    size_t GetCapacity() const { return count_; }
    const void* GetData() const { return data_; }
    size_t count_ = 0;
    const void* data_ = nullptr;
};

template <typename T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(data_); }
};

}  // namespace gert

namespace aicprof::op {

// As a negative number is commonly read as an unsigned one, that only has to fit the signed type.
template <typename T>
bool can_hold(long double number)
{
    if constexpr (std::is_enum_v<T>) {
        return can_hold<std::underlying_type_t<T>>(number);
    } else if constexpr (std::is_same_v<T, bool>) {
        return number == std::trunc(number);
    } else if constexpr (std::is_integral_v<T>) {
        return number == std::trunc(number) && number >= std::numeric_limits<std::make_signed_t<T>>::min() &&
               number <= std::numeric_limits<std::make_unsigned_t<T>>::max() / (std::is_signed_v<T> ? 2 : 1);
    } else {
        return true;
    }
}

// Host code keeps what it has read, so the memory that a reading points to is never freed.
struct Attribute {
    std::string name, element;  // which is int, float, bool or string
    std::string text;
    std::vector<long double> numbers;  // this type holds every int64_t and every double

    // The second argument only chooses the overload.
    const char* read(Site at, const char*) const
    {
        if (element == "string") return (new std::string(text))->c_str();
        if (numbers.size() != 1) refuse(at);
        return converted<char>(at);
    }
    const void* read(Site at, const void*) const
    {
        if (element == "string") return read(at, "");
        if (element == "float") return converted<float>(at);
        if (element == "bool") return converted<bool>(at);
        return converted<int64_t>(at);
    }
    const gert::ContinuousVector* read(Site at, const gert::ContinuousVector*) const
    {
        if (element == "string") refuse(at);
        return new gert::ContinuousVector{numbers.size(), read(at, static_cast<const void*>(nullptr))};
    }
    template <typename T>
    const gert::TypedContinuousVector<T>* read(Site at, const gert::TypedContinuousVector<T>*) const
    {
        return new gert::TypedContinuousVector<T>{{numbers.size(), converted<T>(at)}};
    }
    template <typename T>
    const T* read(Site at, const T*) const
    {
        if (numbers.size() != 1) refuse(at);
        return converted<T>(at);
    }

private:
    template <typename T>
    const T* converted(Site at) const
    {
        if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
            if (element == "string" || !std::all_of(numbers.begin(), numbers.end(), can_hold<T>)) refuse(at);
            T* values = new T[numbers.size() + 1]{};  // the first can be read even in an empty list
            std::transform(numbers.begin(), numbers.end(), values, [](long double number) {
                return std::is_floating_point_v<T> ? static_cast<T>(number)
                                                   : static_cast<T>(static_cast<int64_t>(number));
            });
            return values;
        } else {
            refuse(at);
            return nullptr;
        }
    }
    void refuse(Site at) const
    {
        call(at, "Fault",
             AICPROF_TEXT("this reads the attribute {name} as a type that cannot hold its value: "
                          "give another value, or check the index and the type here"),
             TextField{"name", name.c_str()});
    }
};

}  // namespace aicprof::op

namespace gert {

struct RuntimeAttrs {
    size_t GetAttrNum() const { return values_.size(); }
    template <typename T>
    const T* GetAttrPointer(size_t index, AICPROF_AT) const
    {
        return index < values_.size() ? values_[index].read(at, static_cast<const T*>(nullptr)) : nullptr;
    }
    const int64_t* GetInt(size_t index, AICPROF_AT) const { return GetAttrPointer<int64_t>(index, at); }
    const float* GetFloat(size_t index, AICPROF_AT) const { return GetAttrPointer<float>(index, at); }
    const bool* GetBool(size_t index, AICPROF_AT) const { return GetAttrPointer<bool>(index, at); }
    const char* GetStr(size_t index, AICPROF_AT) const { return GetAttrPointer<char>(index, at); }
    const auto* GetListInt(size_t index, AICPROF_AT) const
    {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index, at);
    }
    const auto* GetListFloat(size_t index, AICPROF_AT) const
    {
        return GetAttrPointer<TypedContinuousVector<float>>(index, at);
    }

    std::vector<aicprof::op::Attribute> values_;
};

}  // namespace gert

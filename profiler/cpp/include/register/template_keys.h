// How a tiling key holds the arguments of a kernel's template: the first in its lowest bits.
#pragma once

#include "shapes.h"

namespace aicprof::op {

// With `values`, the key holds an argument's place among them, and otherwise the argument.
struct TemplateParameter {
    const char* name;
    unsigned bits;
    bool isType;
    std::vector<uint64_t> values;
};
using Template = std::vector<TemplateParameter>;
constexpr uint64_t NO_KEY = ~uint64_t{0};
inline Template usedTemplate;  // by the tiling function, or else the last that was declared

// By the file that declares each. In a function, as files declare them in any order.
inline std::map<std::string, Template>& declared_templates()
{
    static std::map<std::string, Template> all;
    return all;
}

inline Template declare_template(const char* file, const Template& parameters)
{
    return usedTemplate = declared_templates()[file] = parameters;
}

// From a form of 1 and a list; or from another form, a count of ranges, their ends, and a list.
inline std::vector<uint64_t> declared_values(const std::vector<uint64_t>& given)
{
    size_t ranges = given.at(0) == 1 ? 0 : given.at(1), first = given[0] == 1 ? 1 : 2;
    std::vector<uint64_t> values;
    for (; ranges > 0; --ranges, first += 2) {
        for (uint64_t value = given.at(first); value <= given.at(first + 1); ++value) values.push_back(value);
    }
    values.insert(values.end(), given.begin() + first, given.end());
    return values;
}

// Any number or enum.
struct TemplateArgument {
    template <typename T>
    TemplateArgument(T given) : value(static_cast<uint64_t>(given))
    {}
    uint64_t value;
};

inline uint64_t template_key(const Template& parameters, const std::vector<TemplateArgument>& arguments)
{
    usedTemplate = parameters;
    std::vector<uint64_t> given;
    for (const TemplateArgument& argument : arguments) given.push_back(argument.value);
    if (given.size() != parameters.size()) return NO_KEY;
    uint64_t key = 0;
    for (size_t index = given.size(); index-- > 0;) {
        const auto& [name, bits, isType, values] = parameters[index];
        uint64_t place = std::find(values.begin(), values.end(), given[index]) - values.begin();
        uint64_t held = values.empty() ? given[index] : place;
        if (held >> bits != 0 || (!values.empty() && place == values.size())) return NO_KEY;
        key = key << bits | held;
    }
    return key;
}

}  // namespace aicprof::op
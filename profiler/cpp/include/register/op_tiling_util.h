// Two helpers that older repositories of operators define for themselves, and so have a header of their own.
#pragma once

#include "op_common.h"

namespace Ops::Base {

inline bool IsRegbaseSocVersion(const gert::Node*) { return false; }  // no chip of ours is register-based
inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape)
{
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}

}  // namespace Ops::Base

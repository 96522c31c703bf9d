// Single operators in two phases. The headers of aclnnAdd, aclnnMul and aclnnMatmul all lead here.
#pragma once

#include "../acl/acl.h"

using aclnnStatus = int32_t;
constexpr aclnnStatus ACLNN_SUCCESS = 0;
struct aclTensor;
struct aclScalar;
struct aclOpExecutor;
enum aclFormat { ACL_FORMAT_UNDEFINED = -1, ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_ND };

inline aclTensor* aclCreateTensor(const int64_t* shape, uint64_t dims, aclDataType type,
                                  const int64_t* strides, int64_t offset, aclFormat, const int64_t* storage,
                                  uint64_t storageDims, void* data, AICPROF_AT)
{
    using aicprof::Each;
    return reinterpret_cast<aclTensor*>(aicprof::call(at, "aclCreateTensor", Each{shape, dims}, int{type},
                                                      Each{strides, strides ? dims : 0}, offset,
                                                      Each{storage, storage ? storageDims : 0}, data));
}
inline aclScalar* aclCreateScalar(void* value, aclDataType type, AICPROF_AT)
{
    uint64_t bits = 0;
    std::memcpy(&bits, value, aclDataTypeSize(type));
    return reinterpret_cast<aclScalar*>(aicprof::call(at, "aclCreateScalar", int{type}, bits));
}
inline aclnnStatus aclDestroyTensor(const aclTensor* tensor, AICPROF_AT)
{
    return aicprof::host(at, "DestroyDescription", "tensor", tensor);
}
inline aclnnStatus aclDestroyScalar(const aclScalar* scalar, AICPROF_AT)
{
    return aicprof::host(at, "DestroyDescription", "scalar", scalar);
}

namespace aicprof {

template <typename... Operands>
aclnnStatus plan(Site at, const char* name, uint64_t* size, aclOpExecutor** executor, Operands... operands)
{
    give(executor, call(at, "PlanOperator", name, operands...));
    return give(size, call(at, "WorkspaceSize", *executor));
}

}  // namespace aicprof

inline aclnnStatus aclnnAddGetWorkspaceSize(const aclTensor* self, const aclTensor* other,
                                            const aclScalar* alpha, aclTensor* out, uint64_t* size,
                                            aclOpExecutor** executor, AICPROF_AT)
{
    return aicprof::plan(at, "aclnnAdd", size, executor, self, other, alpha, out);
}
inline aclnnStatus aclnnMulGetWorkspaceSize(const aclTensor* self, const aclTensor* other, aclTensor* out,
                                            uint64_t* size, aclOpExecutor** executor, AICPROF_AT)
{
    return aicprof::plan(at, "aclnnMul", size, executor, self, other, out);
}
// The inputs keep their precision, whatever cubeMathType allows.
inline aclnnStatus aclnnMatmulGetWorkspaceSize(const aclTensor* self, const aclTensor* other, aclTensor* out,
                                               int8_t /* cubeMathType */, uint64_t* size,
                                               aclOpExecutor** executor, AICPROF_AT)
{
    return aicprof::plan(at, "aclnnMatmul", size, executor, self, other, out);
}

#define AICPROF_RUN(name)                                                                                \
    inline aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream, \
                            AICPROF_AT)                                                                  \
    {                                                                                                    \
        return aicprof::host(at, "RunOperator", #name, workspace, size, executor, stream);               \
    }
AICPROF_RUN(aclnnAdd)
AICPROF_RUN(aclnnMul)
AICPROF_RUN(aclnnMatmul)
#undef AICPROF_RUN

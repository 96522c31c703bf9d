// The AscendCL calls around a launch. A misuse ends the run with its line, so each call returns success.
#pragma once

#include <cstring>
#include <string>

#include "../aicprof/engine.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_REPEAT_INITIALIZE = 100002;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclrtRunMode { ACL_DEVICE, ACL_HOST };
enum aclrtDevAttr {
    ACL_DEV_ATTR_AICORE_CORE_NUM = 101,
    ACL_DEV_ATTR_CUBE_CORE_NUM = 102,
    ACL_DEV_ATTR_VECTOR_CORE_NUM = 201
};
enum aclrtMemcpyKind {
    ACL_MEMCPY_HOST_TO_HOST,
    ACL_MEMCPY_HOST_TO_DEVICE,
    ACL_MEMCPY_DEVICE_TO_HOST,
    ACL_MEMCPY_DEVICE_TO_DEVICE,
    ACL_MEMCPY_DEFAULT
};

namespace aicprof {

template <typename T>
aclError give(T* into, int64_t value)
{
    *into = (T)value;
    return ACL_SUCCESS;
}

template <typename... Arguments>
aclError host(Site at, const char* name, const Arguments&... arguments)
{
    call(at, name, arguments...);
    return ACL_SUCCESS;
}

uint16_t to_half(float value);
float from_half(uint16_t bits);

}  // namespace aicprof

// Every device is the one chip. A launch has ended when it returns, so there is nothing to wait for.
inline aclError aclInit(const char*) { return ACL_SUCCESS; }
inline aclError aclFinalize() { return ACL_SUCCESS; }
inline aclError aclrtSetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtResetDevice(int32_t) { return ACL_SUCCESS; }
inline aclError aclrtGetDevice(int32_t* id) { return aicprof::give(id, 0); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return aicprof::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return aicprof::give(mode, ACL_HOST); }
inline aclError aclrtCreateContext(aclrtContext* context, int32_t) { return aicprof::give(context, 1); }
inline aclError aclrtGetCurrentContext(aclrtContext* context) { return aicprof::give(context, 1); }
inline aclError aclrtSetCurrentContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtDestroyContext(aclrtContext) { return ACL_SUCCESS; }
inline aclError aclrtSynchronizeDevice() { return ACL_SUCCESS; }
inline const char* aclGetRecentErrMsg() { return ""; }
inline const char* aclrtGetSocName() { return AICPROF_SOC_NAME; }

inline aclError aclrtCreateStream(aclrtStream* stream, AICPROF_AT)
{
    return aicprof::give(stream, aicprof::call(at, "aclrtCreateStream"));
}
inline aclError aclrtDestroyStream(aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "aclrtDestroyStream", stream);
}
inline aclError aclrtSynchronizeStream(aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "aclrtSynchronizeStream", stream);
}
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t, AICPROF_AT)
{
    return aclrtSynchronizeStream(stream, at);
}

inline aclError aclrtMalloc(void** memory, size_t size, aclrtMemMallocPolicy, AICPROF_AT)
{
    return aicprof::give(memory, aicprof::call(at, "aclrtMalloc", size));
}
inline aclError aclrtMallocAlign32(void** memory, size_t size, aclrtMemMallocPolicy policy, AICPROF_AT)
{
    return aclrtMalloc(memory, size, policy, at);
}
inline aclError aclrtMallocHost(void** memory, size_t size, AICPROF_AT)
{
    return aicprof::give(memory, aicprof::call(at, "aclrtMallocHost", size));
}
inline aclError aclrtFree(void* memory, AICPROF_AT) { return aicprof::host(at, "aclrtFree", memory); }
inline aclError aclrtFreeHost(void* memory, AICPROF_AT) { return aicprof::host(at, "aclrtFreeHost", memory); }

inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind, AICPROF_AT)
{
    // The bytes move here, so that a bad host pointer is a crash at the user's line.
    aicprof::call(at, "aclrtMemcpy", dst, room, src, size);
    std::memmove(dst, src, size);
    return aicprof::host(at, "Copied", dst, src, size);
}
inline aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind kind,
                                 aclrtStream stream, AICPROF_AT)
{
    aclrtSynchronizeStream(stream, at);
    return aclrtMemcpy(dst, room, src, size, kind, at);
}
inline aclError aclrtMemset(void* dst, size_t room, int32_t value, size_t size, AICPROF_AT)
{
    aicprof::call(at, "aclrtMemset", dst, room, size);
    std::memset(dst, value, size);
    return ACL_SUCCESS;
}
inline aclError aclrtMemsetAsync(void* dst, size_t room, int32_t value, size_t size, aclrtStream stream,
                                 AICPROF_AT)
{
    aclrtSynchronizeStream(stream, at);
    return aclrtMemset(dst, room, value, size, at);
}

inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr what, int64_t* value, AICPROF_AT)
{
    return aicprof::give(value, aicprof::call(at, "CoreCount", what == ACL_DEV_ATTR_VECTOR_CORE_NUM));
}

inline float aclFloat16ToFloat(aclFloat16 bits) { return aicprof::from_half(bits); }
inline aclFloat16 aclFloatToFloat16(float value) { return aicprof::to_half(value); }

enum aclDataType {
    ACL_DT_UNDEFINED = -1,
    ACL_FLOAT,
    ACL_FLOAT16,
    ACL_INT8,
    ACL_INT32,
    ACL_UINT8,
    ACL_INT16 = 6,
    ACL_UINT16,
    ACL_UINT32,
    ACL_INT64,
    ACL_UINT64,
    ACL_DOUBLE,
    ACL_BOOL,
    ACL_BF16 = 27
};

// The AscendCL calls around a launch. A misuse ends the run with its line, so each call returns success.
#pragma once

#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "../aicprof/engine.h"
#include "../aicprof/graph_types.h"

using aclError = int;
using aclrtStream = void*;
using aclrtContext = void*;
using aclrtEvent = void*;
using aclFloat16 = uint16_t;

constexpr aclError ACL_SUCCESS = 0, ACL_ERROR_NONE = 0, ACL_ERROR_INVALID_PARAM = 100000,
                   ACL_ERROR_REPEAT_INITIALIZE = 100002;

constexpr uint32_t ACL_EVENT_SYNC = 1, ACL_EVENT_TIME_LINE = 8, ACL_STREAM_FAST_LAUNCH = 1,
                   ACL_STREAM_FAST_SYNC = 2;

enum aclrtMemMallocPolicy { ACL_MEM_MALLOC_HUGE_FIRST, ACL_MEM_MALLOC_HUGE_ONLY, ACL_MEM_MALLOC_NORMAL_ONLY };
enum aclLogLevel { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR };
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

// As by default on a real host, only errors are logged.
inline void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
                      const char* format, ...)
{
    if (level != ACL_ERROR) return;
    std::va_list values;
    va_start(values, format);
    std::printf("%s:%u %s: ", file, line, function);
    std::vprintf(format, values);
    std::puts("");
    va_end(values);
}
#define ACL_APP_LOG(level, ...) aclAppLog(level, __FUNCTION__, __FILE__, __LINE__, __VA_ARGS__)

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

// The bytes move here, so that a bad host pointer is a crash at the user's line. Stream is void* if it is
// queued.
template <typename Source, typename Stream, typename Move>
aclError transfer(Site at, void* dst, size_t room, Source src, size_t size, Stream stream, Move move)
{
    call(at, "Copy", dst, room, src, size, stream);
    move();
    return host(at, "Copied", dst, src, size, std::is_pointer_v<Stream>);
}

inline thread_local int32_t currentDevice = 0;

uint16_t to_half(float value);
float from_half(uint16_t bits);

}  // namespace aicprof

// Every device is the one chip.
inline aclError aclInit(const char* config, AICPROF_AT)
{
    if (config != nullptr && *config != '\0') {
        aicprof::call(
            at, "Note",
            AICPROF_TEXT("The configuration file of aclInit is not read: its settings are not modelled."));
    }
    return aicprof::host(at, "aclInit");
}
inline aclError aclFinalize(AICPROF_AT) { return aicprof::host(at, "Close", "aclFinalize"); }
inline aclError aclrtSetDevice(int32_t id, AICPROF_AT)
{
    aicprof::currentDevice = id;
    return aicprof::host(at, "aclrtSetDevice", id);
}
inline aclError aclrtResetDevice(int32_t id, AICPROF_AT) { return aicprof::host(at, "aclrtResetDevice", id); }
inline aclError aclrtGetDevice(int32_t* id) { return aicprof::give(id, aicprof::currentDevice); }
inline aclError aclrtGetDeviceCount(uint32_t* count) { return aicprof::give(count, 1); }
inline aclError aclrtGetRunMode(aclrtRunMode* mode) { return aicprof::give(mode, ACL_HOST); }
inline aclError aclrtSynchronizeDevice(AICPROF_AT) { return aicprof::host(at, "aclrtSynchronizeDevice"); }
inline const char* aclGetRecentErrMsg() { return ""; }
inline const char* aclrtGetSocName() { return AICPROF_SOC_NAME; }

inline aclError aclrtCreateContext(aclrtContext* context, int32_t device, AICPROF_AT)
{
    aicprof::currentDevice = device;
    aicprof::call(at, "aclrtSetDevice", device, false);
    return aicprof::give(context, aicprof::call(at, "Create", "context"));
}
inline aclError aclrtGetCurrentContext(aclrtContext* context, AICPROF_AT)
{
    return aicprof::give(context, aicprof::call(at, "CurrentContext"));
}
inline aclError aclrtSetCurrentContext(aclrtContext context, AICPROF_AT)
{
    return aicprof::host(at, "CurrentContext", context);
}
inline aclError aclrtDestroyContext(aclrtContext context, AICPROF_AT)
{
    return aicprof::host(at, "Destroy", "context", context);
}

inline aclError aclrtCreateEvent(aclrtEvent* event, AICPROF_AT)
{
    return aicprof::give(event, aicprof::call(at, "Create", "event"));
}
inline aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t flags, AICPROF_AT)
{
    return aicprof::give(event, aicprof::call(at, "Create", "event", flags));
}
inline aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flags, AICPROF_AT)
{
    return aclrtCreateEventWithFlag(event, flags, at);
}
inline aclError aclrtDestroyEvent(aclrtEvent event, AICPROF_AT)
{
    return aicprof::host(at, "Destroy", "event", event);
}
inline aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "aclrtRecordEvent", event, stream);
}
inline aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "aclrtResetEvent", event, stream);
}
inline aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event, AICPROF_AT)
{
    return aicprof::host(at, "aclrtStreamWaitEvent", stream, event);
}
inline aclError aclrtSynchronizeEvent(aclrtEvent event, AICPROF_AT)
{
    return aicprof::host(at, "aclrtSynchronizeEvent", event);
}
inline aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end, AICPROF_AT)
{
    auto bits = static_cast<uint32_t>(aicprof::call(at, "aclrtEventElapsedTime", start, end));
    std::memcpy(milliseconds, &bits, sizeof bits);
    return ACL_SUCCESS;
}

inline aclError aclrtCreateStream(aclrtStream* stream, AICPROF_AT)
{
    return aicprof::give(stream, aicprof::call(at, "Create", "stream"));
}
// The vendor's runtime does not use the priority either.
inline aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t flags, AICPROF_AT)
{
    if (flags != 0)
        aicprof::call(at, "Note",
                      AICPROF_TEXT("The flags of a stream are not modelled: it is timed as any other."));
    return aclrtCreateStream(stream, at);
}
inline aclError aclrtDestroyStream(aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "Destroy", "stream", stream);
}
inline aclError aclrtSynchronizeStream(aclrtStream stream, AICPROF_AT)
{
    return aicprof::host(at, "aclrtSynchronizeStream", stream);
}
inline aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t milliseconds, AICPROF_AT)
{
    if (milliseconds != -1) {
        aicprof::call(
            at, "Note",
            AICPROF_TEXT("The time limit of a wait for a stream is not modelled: it never runs out."));
    }
    return aclrtSynchronizeStream(stream, at);
}

inline aclError aclrtMalloc(void** memory, size_t size, aclrtMemMallocPolicy policy, AICPROF_AT)
{
    if (policy == ACL_MEM_MALLOC_NORMAL_ONLY) {
        aicprof::call(
            at, "Note",
            AICPROF_TEXT("The size of pages is not modelled: normal pages are timed as huge ones."));
    }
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

// As the vendor's runtime does, this call finds the direction from the addresses.
inline aclError aclrtMemcpy(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind, AICPROF_AT)
{
    return aicprof::transfer(at, dst, room, src, size, nullptr, [=] { std::memmove(dst, src, size); });
}
inline aclError aclrtMemcpyAsync(void* dst, size_t room, const void* src, size_t size, aclrtMemcpyKind kind,
                                 aclrtStream stream, AICPROF_AT)
{
    if (kind != ACL_MEMCPY_DEFAULT) aicprof::call(at, "CheckDirection", dst, src, static_cast<int>(kind));
    return aicprof::transfer(at, dst, room, src, size, stream, [=] { std::memmove(dst, src, size); });
}
inline aclError aclrtMemset(void* dst, size_t room, int32_t value, size_t size, AICPROF_AT)
{
    return aicprof::transfer(at, dst, room, nullptr, size, nullptr, [=] { std::memset(dst, value, size); });
}
inline aclError aclrtMemsetAsync(void* dst, size_t room, int32_t value, size_t size, aclrtStream stream,
                                 AICPROF_AT)
{
    return aicprof::transfer(at, dst, room, nullptr, size, stream, [=] { std::memset(dst, value, size); });
}

inline aclError aclrtGetDeviceInfo(uint32_t, aclrtDevAttr what, int64_t* value, AICPROF_AT)
{
    return aicprof::give(value, aicprof::call(at, "CoreCount", what == ACL_DEV_ATTR_VECTOR_CORE_NUM));
}

// A kernel only passes this address to SetSyncBaseAddr. It is not null, and no memory lies there.
inline aclError aclrtGetHardwareSyncAddr(void** address) { return aicprof::give(address, 0x1000); }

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
    ACL_COMPLEX64 = 16,
    ACL_BF16 = 27,
    ACL_INT4 = 29
};
enum aclFormat {
    ACL_FORMAT_UNDEFINED = -1,
    ACL_FORMAT_NCHW,
    ACL_FORMAT_NHWC,
    ACL_FORMAT_ND,
    ACL_FORMAT_NC1HWC0,
    ACL_FORMAT_FRACTAL_Z,
    ACL_FORMAT_NC1HWC0_C04 = 12,
    ACL_FORMAT_HWCN = 16,
    ACL_FORMAT_NDHWC = 27,
    ACL_FORMAT_FRACTAL_NZ = 29,
    ACL_FORMAT_NCDHW = 30,
    ACL_FORMAT_NDC1HWC0 = 32,
    ACL_FRACTAL_Z_3D = 33,  // the vendor's name has no FORMAT
    ACL_FORMAT_NC = 35,
    ACL_FORMAT_NCL = 47,
    ACL_FORMAT_FRACTAL_NZ_C0_16 = 50,
    ACL_FORMAT_FRACTAL_NZ_C0_32,
    ACL_FORMAT_FRACTAL_NZ_C0_2,
    ACL_FORMAT_FRACTAL_NZ_C0_4,
    ACL_FORMAT_FRACTAL_NZ_C0_8
};
inline size_t aclDataTypeSize(aclDataType type) { return aicprof::graph::bits_in(type) / 8; }

// These only hold what they are given, for the program to ask later.
struct aclDataBuffer {
    void* data;
    size_t size;
};
inline aclDataBuffer* aclCreateDataBuffer(void* data, size_t size) { return new aclDataBuffer{data, size}; }
inline void* aclGetDataBufferAddr(const aclDataBuffer* buffer) { return buffer->data; }
inline size_t aclGetDataBufferSizeV2(const aclDataBuffer* buffer) { return buffer->size; }
inline aclError aclDestroyDataBuffer(const aclDataBuffer* buffer) { return delete buffer, ACL_SUCCESS; }

struct aclTensorDesc {
    aclDataType type;
    std::vector<int64_t> dims;
    aclFormat format;
};
inline aclTensorDesc* aclCreateTensorDesc(aclDataType type, int rank, const int64_t* dims, aclFormat format)
{
    return new aclTensorDesc{type, {dims, dims + rank}, format};
}
inline void aclDestroyTensorDesc(const aclTensorDesc* desc) { delete desc; }
inline aclDataType aclGetTensorDescType(const aclTensorDesc* desc) { return desc->type; }
inline aclFormat aclGetTensorDescFormat(const aclTensorDesc* desc) { return desc->format; }
inline size_t aclGetTensorDescNumDims(const aclTensorDesc* desc) { return desc->dims.size(); }
inline aclError aclGetTensorDescDimV2(const aclTensorDesc* desc, size_t axis, int64_t* size)
{
    return axis < desc->dims.size() ? aicprof::give(size, desc->dims[axis]) : ACL_ERROR_INVALID_PARAM;
}
inline size_t aclGetTensorDescElementCount(const aclTensorDesc* desc)
{
    size_t count = 1;
    for (int64_t dim : desc->dims) count *= dim;
    return count;
}
inline size_t aclGetTensorDescSize(const aclTensorDesc* desc)
{
    return (aclGetTensorDescElementCount(desc) * aicprof::graph::bits_in(desc->type) + 7) / 8;
}

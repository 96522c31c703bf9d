// The Matmul API. A Cube core serves it to Vector cores, unless the kernel or the chip has none apart.
#pragma once

#include "../kernel_operator.h"

#include "../aicprof/coordinates.h"
#include "../aicprof/matmul/groups.h"
// Each Matmul type has its own copy of this code, and a build is slow if all of it is inlined.
#pragma clang attribute push([[clang::minsize]], apply_to = function)
#include "../aicprof/matmul/served.h"
#pragma clang attribute pop

#if defined(ASCENDC_CUBE_ONLY) || AICPROF_SHARES_CORES
#define AICPROF_MATMUL MatmulImpl
// A Vector core has nothing to do with such an object, and leaves the function here.
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                         \
    if (!::aicprof::call(::aicprof::Site::here(), "IsCube")) return; \
    ::aicprof::matmul::enrol_all(::aicprof::Site::here(), pipe, __VA_ARGS__)
#else
#define AICPROF_MATMUL MatmulClient
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                    \
    ::aicprof::matmul::Connection aicprof_connection(::aicprof::Site::here(), pipe, __VA_ARGS__); \
    if (aicprof_connection.is_server()) return aicprof_connection.serve()
#endif
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ

namespace aicprof::matmul {

template <typename... Arguments>
void enrol_all(Site at, TPipe* pipe, Arguments&&... arguments)
{
    auto enrol = [=](auto& object, const TCubeTiling* tiling) { object.enrol(at, tiling, pipe); };
    Connection::in_pairs(enrol, arguments...);
}

template <typename T>
using Number = std::enable_if_t<std::is_arithmetic_v<T>, T>;

}  // namespace aicprof::matmul

namespace AscendC {

template <AICPROF_MATMUL_PARAMETERS>
using Matmul = AICPROF_MATMUL<AICPROF_MATMUL_ARGUMENTS>;

template <TPosition from, int32_t depth = 1, auto mask = 0>
using TSCM = TQueBind<from, TPosition::TSCM, depth, mask>;

// Kernels use these helpers of the vendor's Matmul as their own.
template <typename T>
constexpr aicprof::matmul::Number<T> Ceil(T size, T unit)
{
    return (size + unit - 1) / unit;
}
template <typename T>
constexpr T CeilT(T size, T unit)
{
    return Ceil<T>(size, unit);
}
template <typename T>
constexpr T CeilAlign(T size, T unit)
{
    return Ceil<T>(size, unit) * unit;
}
template <typename T>
constexpr T CeilAlignT(T size, T unit)
{
    return CeilAlign<T>(size, unit);
}
template <typename T>
constexpr T Align(T size, T unit)
{
    return unit == 0 ? 0 : CeilAlign<T>(size, unit);
}
template <typename T>
constexpr T AlignDown(T size, T unit)
{
    return unit == 0 ? 0 : size / unit * unit;
}
inline uint16_t CeilDiv(uint16_t size, uint16_t unit) { return DivCeil(size, unit); }
inline uint16_t CeilAlign(uint16_t size, uint16_t unit) { return AlignUp(size, unit); }
template <typename T>
constexpr int32_t AuxGetC0Size()
{
    return 256 / aicprof::bytes_of<T>(8);
}
template <typename T>
constexpr int32_t GetC0Size()
{
    return 32 / sizeof(T);
}

}  // namespace AscendC

namespace matmul {
using namespace AscendC;
}

// Mmad, and the modes of the Cube unit.
#pragma once

#include "../basic/copies.h"

namespace AscendC {

// fmOffset, enSsparse and the two for Winograd have no effect on these chips.
struct MmadParams {
    MmadParams() {}
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, bool adds, int32_t offset, bool sparse,
               bool winogradA, bool winogradB)
        : m(rows),
          n(columns),
          k(depth),
          isBias(adds),
          fmOffset(offset),
          enSsparse(sparse),
          enWinogradA(winogradA),
          enWinogradB(winogradB)
    {}
    MmadParams(uint16_t rows, uint16_t columns, uint16_t depth, uint8_t flag, bool fromTable, bool fromZero)
        : m(rows), n(columns), k(depth), unitFlag(flag), cmatrixSource(fromTable), cmatrixInitVal(fromZero)
    {}
    uint16_t m = 0, n = 0, k = 0;
    uint8_t unitFlag = 0;
    bool isBias = false, kDirectionAlign = false, cmatrixSource = false, cmatrixInitVal = true;
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    void describe() const
    {
        aicprof::list("MmadParams", m, n, k, cmatrixInitVal && !isBias, unitFlag, kDirectionAlign);
    }
};

}  // namespace AscendC

namespace aicprof {

// Kernels in production never assign the tensor of their results, and so get the start of L0C.
template <typename T>
AscendC::LocalTensor<T> in_l0c(Site at, AscendC::LocalTensor<T> tensor)
{
    if (tensor.position() != AscendC::TPosition::MAX) return tensor;
    call(at, "Hazard", "discouraged",
         AICPROF_TEXT("The tensor in L0C was never assigned, so its address is undefined. Here it is 0."),
         AICPROF_TEXT("Give it a buffer."), "LocalTensor");
    tensor.address_.logicPos = static_cast<uint8_t>(AscendC::TPosition::CO1);
    return tensor;
}

// With cmatrixSource and no tensor of biases, they lie at the start of their table.
template <typename T, typename U, typename S>
void multiply(Site at, const char* name, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& a,
              const AscendC::LocalTensor<S>& b, const AscendC::MmadParams& params)
{
    using namespace AscendC;
    if (params.cmatrixSource && (!params.cmatrixInitVal || params.isBias))
        call(at, name, in_l0c(at, dst), a, b, params,
             LocalTensor<T>(TPosition::C2, 0, AlignUp(params.n, BLOCK_CUBE), at));
    else
        call(at, name, in_l0c(at, dst), a, b, params);
}

}  // namespace aicprof

namespace AscendC {

template <typename T, typename U, typename S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b,
          const MmadParams& params, AICPROF_AT)
{
    aicprof::multiply(at, "Mmad", dst, a, b, params);
}
template <typename T, typename U, typename S, typename B>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b,
          const LocalTensor<B>& bias, const MmadParams& params, AICPROF_AT)
{
    aicprof::call(at, "Mmad", aicprof::in_l0c(at, dst), a, b, params, bias);
}
template <typename T, typename U, typename S>
void MmadImpl(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b,
              const MmadParams& params, AICPROF_AT)
{
    Mmad(dst, a, b, params, at);
}

template <typename T = int32_t, typename U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b,
                    const MmadParams& params, AICPROF_AT)
{
    static_assert(std::is_same_v<PrimT<T>, int32_t> && std::is_same_v<PrimT<U>, int8_t>,
                  "MmadWithSparse multiplies int8_t into int32_t");
    aicprof::multiply(at, "MmadWithSparse", dst, a, b, params);
}

enum class HF32Mode { DISABLE, ENABLE };
enum class HF32TransMode { NEAREST_EVEN, NEAREST_ZERO };
template <typename Flag>
void SetHF32Mode(Flag mode, AICPROF_AT)
{
    aicprof::call(at, "SetHF32Mode", static_cast<bool>(mode));
}
template <typename Flag>
void SetHF32TransMode(Flag mode, AICPROF_AT)
{
    aicprof::call(at, "SetHF32TransMode", static_cast<bool>(mode));
}

inline void SetMMLayoutTransform(bool changesOrder, AICPROF_AT)
{
    if (changesOrder)
        aicprof::call(at, "Note",
                      AICPROF_TEXT("The order in which Mmad goes through its fractals is not modelled."));
}
inline void SetMMRowMajor(AICPROF_AT) { SetMMLayoutTransform(true, at); }
inline void SetMMColumnMajor(AICPROF_AT) { SetMMLayoutTransform(true, at); }

}  // namespace AscendC

// Printing tensors, and watching a part of UB.
#pragma once

#include "pointers.h"

namespace aicprof {

#if defined(ASCENDC_DUMP) && ASCENDC_DUMP == 0
constexpr bool DUMPS = false;
#else
constexpr bool DUMPS = true;
#endif

}  // namespace aicprof

namespace AscendC {

#define AICPROF_DUMPS_OF(Tensor)                                                                             \
    template <typename T>                                                                                    \
    void DumpTensor(const Tensor<T>& tensor, uint32_t id, uint32_t count, const ShapeInfo& info, AICPROF_AT) \
    {                                                                                                        \
        if constexpr (aicprof::DUMPS)                                                                        \
            aicprof::call(at, "DumpTensor", tensor, id, count, aicprof::Each{info.shape, info.shapeDim});    \
    }                                                                                                        \
    template <typename T>                                                                                    \
    void DumpTensor(const Tensor<T>& tensor, uint32_t id, uint32_t count, AICPROF_AT)                        \
    {                                                                                                        \
        DumpTensor(tensor, id, count, ShapeInfo(), at);                                                      \
    }                                                                                                        \
    template <typename T>                                                                                    \
    void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t id, uint32_t first, uint32_t count, AICPROF_AT)   \
    {                                                                                                        \
        DumpTensor(tensor[first], id, count, at);                                                            \
    }
AICPROF_DUMPS_OF(LocalTensor)
AICPROF_DUMPS_OF(GlobalTensor)
#undef AICPROF_DUMPS_OF

// The addresses count blocks of 32 B. The block at startAddr is not watched, and that at endAddr is.
struct CheckLocalMemoryIAParam {
    CheckLocalMemoryIAParam(uint8_t number = 0, uint32_t start = 0, uint32_t end = 0, bool scalarReads = false,
                            bool scalarWrites = false, bool vectorReads = false, bool vectorWrites = false,
                            bool copyReads = false, bool copyWrites = false, bool isOn = false)
        : enableBit(number), startAddr(start), endAddr(end), isScalarRead(scalarReads),
          isScalarWrite(scalarWrites), isVectorRead(vectorReads), isVectorWrite(vectorWrites),
          isMteRead(copyReads), isMteWrite(copyWrites), isEnable(isOn)
    {}
    uint8_t enableBit;
    uint32_t startAddr, endAddr;
    bool isScalarRead, isScalarWrite, isVectorRead, isVectorWrite, isMteRead, isMteWrite, isEnable;
    uint32_t reserved = 0;
};
inline void CheckLocalMemoryIA(const CheckLocalMemoryIAParam& p, AICPROF_AT)
{
    const bool reads[] = {p.isScalarRead, p.isVectorRead, p.isMteRead};
    const bool writes[] = {p.isScalarWrite, p.isVectorWrite, p.isMteWrite};
    aicprof::call(at, "CheckLocalMemoryIA", p.enableBit, p.isEnable, p.startAddr, p.endAddr,
                  aicprof::Each{reads, 3}, aicprof::Each{writes, 3});
}

}  // namespace AscendC

#define AICPROF_DUMP(name, tensor)                               \
    template <typename T>                                        \
    void name(T* input, uint32_t id, uint32_t count, AICPROF_AT) \
    {                                                            \
        AscendC::DumpTensor(tensor, id, count, at);              \
    }
AICPROF_DUMP(asc_dump_gm, aicprof::in_gm(input))
AICPROF_DUMP(asc_dump_ubuf, aicprof::local_at<aicprof::Space::UB>(at, input))
AICPROF_DUMP(asc_dump_l1buf, aicprof::local_at<aicprof::Space::L1>(at, input))
AICPROF_DUMP(asc_dump_cbuf, aicprof::local_at<aicprof::Space::L0C>(at, input))
#undef AICPROF_DUMP

// The chip tells the memory from the pointer's type, which is the same for all of them here.
template <typename T>
void asc_dump(T* input, uint32_t id, uint32_t count, AICPROF_AT)
{
    if (aicprof::call_on(input, at, "IsGlobal")) return asc_dump_gm(input, id, count, at);
    if constexpr (g_coreType == AscendC::AIC) {
        aicprof::call(at, "Refuse",
                      AICPROF_TEXT("asc_dump cannot tell L1 from L0C here: use asc_dump_l1buf or asc_dump_cbuf"));
    }
    asc_dump_ubuf(input, id, count, at);
}

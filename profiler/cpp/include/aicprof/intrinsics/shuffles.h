// The Vector instructions that move elements between lanes: broadcast, gathering, transposition and sorting.
#pragma once

#include "../basic/shuffles.h"
#include "arithmetic.h"

template <typename T>
void vbrcb(T* dst, T* src, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeat, AICPROF_AT)
{
    aicprof::call(at, "BrcbAlone", AICPROF_UB(dst), AICPROF_UB(src), repeat, dstBlock, dstRepeat);
}

// The offsets count bytes from `base`, which is an address in UB.
template <typename T>
void vgather(T* dst, uint32_t* offsets, uint64_t base, uint16_t dstRepeat, uint8_t repeat, AICPROF_AT)
{
    aicprof::call(at, "GatherAt", AICPROF_UB(dst), AICPROF_UB(offsets), base & UINT32_MAX,
                  AICPROF_AS_SET(repeat, aicprof::Strides{1, 1, dstRepeat, 8}));
}
template <typename T>
void vgather(T* dst, uint32_t* offsets, uint64_t word, AICPROF_AT)
{
    vgather(dst, offsets, word, aicprof::bit_field(word, 32, 16), word >> 56, at);
}
template <typename T>
void vgatherb(T* dst, uint32_t* offsets, uint64_t base, uint16_t dstRepeat, uint8_t dstBlock, uint8_t repeat,
              AICPROF_AT)
{
    aicprof::call(at, "GatherbAt", AICPROF_UB(dst), AICPROF_UB(offsets), base & UINT32_MAX, repeat,
                  aicprof::Strides{dstBlock, 1, dstRepeat, 8});
}

// With a pattern of 0, it keeps the elements whose bit in `bits` is 1.
template <typename T, typename U>
void vreducev2(T* dst, T* src, U* bits, uint16_t repeat, uint8_t srcBlock, aicprof::Choice pattern,
               uint16_t srcRepeat, uint8_t bitsRepeat, AICPROF_AT)
{
    const AscendC::GatherMaskParams strides(srcBlock, repeat, srcRepeat, bitsRepeat);
    if (pattern == 0) {
        using Word = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
        aicprof::call(at, "GatherMaskAsSet", AICPROF_UB(dst), AICPROF_UB(src),
                      AICPROF_UB(aicprof::pointer_to<Word>(bits)), strides);
    } else {
        aicprof::call(at, "GatherMaskAsSet", AICPROF_UB(dst), AICPROF_UB(src), pattern.number, strides);
    }
}
// The older form. What it keeps lies end to end, so dst has no strides.
template <typename T>
void vreduce(T* dst, T* src, T* bits, uint8_t repeat, uint8_t, uint8_t srcBlock, uint8_t pattern, uint8_t,
             uint8_t srcRepeat, uint8_t bitsRepeat, AICPROF_AT)
{
    vreducev2(dst, src, bits, repeat, srcBlock, pattern, srcRepeat, bitsRepeat, at);
}
inline int64_t get_rsvd_cnt(AICPROF_AT) { return aicprof::call(at, "GetGatherMaskRemainCount"); }

template <typename T>
void vtranspose(T* dst, T* src, AICPROF_AT)
{
    aicprof::call(at, "Transpose", AICPROF_UB(dst), AICPROF_UB(src));
}

// Each of these registers holds the addresses of 8 blocks. A transposition takes one and the next.
enum ub_addr8_t { VA0, VA1, VA2, VA3, VA4, VA5, VA6, VA7 };
enum vpart_t { L128, H128 };

inline void set_va_reg_sb(ub_addr8_t which, const uint64_t* addresses)
{
    for (int block = 0; block < 8; ++block)
        aicprof::place.latches.blockAddresses[8 * which + block] = addresses[block] & UINT32_MAX;
}

namespace aicprof {

template <typename T>
void transpose_listed(Site at, ub_addr8_t dst, ub_addr8_t src, const AscendC::TransDataTo5HDParams& params)
{
    if (dst % 2 || src % 2)
        call(at, "Fault", AICPROF_TEXT("a transposition takes its addresses from VA0, VA2, VA4 or VA6"));
    const uint64_t *into = place.latches.blockAddresses + 8 * dst,
                   *from = place.latches.blockAddresses + 8 * src;
    for (const uint64_t first : {*into, *from}) slot_at(at, Space::UB, first);  // so that a buffer holds it
    AscendC::TransDataTo5HD<T>(into, from, params, at);
}

}  // namespace aicprof

#define AICPROF_LISTED_PARAMETERS \
    ub_addr8_t dst, ub_addr8_t src, uint8_t repeat, uint16_t dstRepeat, uint16_t srcRepeat
template <typename T = uint8_t>
void scatter_vnchwconv_b8(AICPROF_LISTED_PARAMETERS, bool dstHighHalf, bool srcHighHalf, AICPROF_AT)
{
    aicprof::transpose_listed<T>(at, dst, src, {dstHighHalf, srcHighHalf, repeat, dstRepeat, srcRepeat});
}
template <typename T = uint16_t>
void scatter_vnchwconv_b16(AICPROF_LISTED_PARAMETERS, AICPROF_AT)
{
    aicprof::transpose_listed<T>(at, dst, src, {false, false, repeat, dstRepeat, srcRepeat});
}
template <typename T = uint32_t>
void scatter_vnchwconv_b32(AICPROF_LISTED_PARAMETERS, AICPROF_AT)
{
    aicprof::transpose_listed<T>(at, dst, src, {false, false, repeat, dstRepeat, srcRepeat});
}

template <typename T>
void vbitsort(T* dst, T* scores, uint32_t* indices, uint8_t repeat, AICPROF_AT)
{
    AscendC::Sort32(AICPROF_UB(dst), AICPROF_UB(scores), AICPROF_UB(indices), repeat, at);
}

template <typename T>
void vmrgsort4(T* dst, T* const* lists, uint8_t repeat, uint16_t length0, uint16_t length1, uint16_t length2,
               uint16_t length3, bool stopsEarly, uint8_t validBits, AICPROF_AT)
{
    const uint16_t lengths[] = {length0, length1, length2, length3};
    auto list = [&](int number) { return AICPROF_UB(lists[validBits >> number & 1 ? number : 0]); };
    AscendC::MrgSort(AICPROF_UB(dst), AscendC::MrgSortSrcList<T>(list(0), list(1), list(2), list(3)),
                     AscendC::MrgSort4Info(lengths, stopsEarly, validBits, repeat), at);
}
template <typename T>
void vmrgsort4(T* dst, T* const* lists, uint64_t lengths, uint64_t word, AICPROF_AT)
{
    vmrgsort4(dst, lists, word, lengths, lengths >> 16, lengths >> 32, lengths >> 48,
              aicprof::bit_field(word, 12, 1), aicprof::bit_field(word, 8, 4), at);
}
inline int64_t get_vms4_sr(AICPROF_AT) { return aicprof::call(at, "GetMrgSortResult"); }

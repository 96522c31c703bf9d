// TCubeTiling, and how aicprof chooses its tiles: on the host, or as a kernel is compiled.
#pragma once

#include <cstddef>
#include <cstdint>

struct TCubeTiling {
#define AICPROF_EACH(name)                                \
    int32_t name = 0;                                     \
    constexpr int32_t get_##name() const { return name; } \
    constexpr void set_##name(int32_t value) { name = value; }
    // clang-format off
    AICPROF_EACH(usedCoreNum) AICPROF_EACH(M) AICPROF_EACH(N) AICPROF_EACH(Ka) AICPROF_EACH(Kb)
    AICPROF_EACH(singleCoreM) AICPROF_EACH(singleCoreN) AICPROF_EACH(singleCoreK) AICPROF_EACH(baseM)
    AICPROF_EACH(baseN) AICPROF_EACH(baseK) AICPROF_EACH(depthA1) AICPROF_EACH(depthB1) AICPROF_EACH(stepM)
    AICPROF_EACH(stepN) AICPROF_EACH(isBias) AICPROF_EACH(transLength) AICPROF_EACH(iterateOrder)
    AICPROF_EACH(shareMode) AICPROF_EACH(shareL1Size) AICPROF_EACH(shareL0CSize) AICPROF_EACH(shareUbSize)
    AICPROF_EACH(batchM) AICPROF_EACH(batchN) AICPROF_EACH(singleBatchM) AICPROF_EACH(singleBatchN)
    AICPROF_EACH(stepKa) AICPROF_EACH(stepKb) AICPROF_EACH(depthAL1CacheUB) AICPROF_EACH(depthBL1CacheUB)
    AICPROF_EACH(dbL0A) AICPROF_EACH(dbL0B) AICPROF_EACH(dbL0C) AICPROF_EACH(ALayoutInfoB)
    AICPROF_EACH(ALayoutInfoS) AICPROF_EACH(ALayoutInfoN) AICPROF_EACH(ALayoutInfoG)
    AICPROF_EACH(ALayoutInfoD) AICPROF_EACH(BLayoutInfoB) AICPROF_EACH(BLayoutInfoS)
    AICPROF_EACH(BLayoutInfoN) AICPROF_EACH(BLayoutInfoG) AICPROF_EACH(BLayoutInfoD)
    AICPROF_EACH(CLayoutInfoB) AICPROF_EACH(CLayoutInfoS1) AICPROF_EACH(CLayoutInfoN)
    AICPROF_EACH(CLayoutInfoG) AICPROF_EACH(CLayoutInfoS2) AICPROF_EACH(BatchNum) AICPROF_EACH(mxTypePara)
#undef AICPROF_EACH
    static constexpr size_t GetDataSize() { return sizeof(TCubeTiling); }
    // clang-format on
    void SaveToBuffer(void* buffer, size_t room) const
    {
        __builtin_memcpy(buffer, this, room < sizeof *this ? room : sizeof *this);
    }
};
namespace AscendC::tiling {
using ::TCubeTiling;
}
namespace optiling {
using ::TCubeTiling;
}

namespace aicprof::matmul {

constexpr int32_t parts(int32_t size, int32_t unit) { return (size + unit - 1) / unit; }
constexpr int32_t aligned(int32_t size, int32_t unit) { return parts(size, unit) * unit; }
constexpr int32_t least(int32_t a, int32_t b) { return a < b ? a : b; }
constexpr int32_t most(int32_t a, int32_t b) { return a > b ? a : b; }

// `-D MATMUL_baseM=64` and its kin take the place of what the source says, so that `tune` can sweep them.
constexpr bool take_given(int32_t& field, const char* text)
{
    if (*text < '0' || *text > '9') return false;
    for (field = 0; *text; ++text) field = 10 * field + (*text - '0');
    return true;
}
#define AICPROF_SPELT(text) #text
#define AICPROF_EXPANDED(macro) AICPROF_SPELT(macro)
#define AICPROF_GIVEN(name) take_given(t.name, AICPROF_EXPANDED(MATMUL_##name))
constexpr void take_given_split(TCubeTiling& t) { AICPROF_GIVEN(singleCoreM), AICPROF_GIVEN(singleCoreN); }
// Returns whether a base size was given.
constexpr bool take_given_tiles(TCubeTiling& t)
{
    const int bases = AICPROF_GIVEN(baseM) + AICPROF_GIVEN(baseN) + AICPROF_GIVEN(baseK);
    if (AICPROF_GIVEN(stepM) + AICPROF_GIVEN(stepKa) > 0) t.depthA1 = 2 * most(t.stepM, 1) * t.stepKa;
    if (AICPROF_GIVEN(stepN) + AICPROF_GIVEN(stepKb) > 0) t.depthB1 = 2 * most(t.stepN, 1) * t.stepKb;
    AICPROF_GIVEN(depthA1), AICPROF_GIVEN(depthB1), AICPROF_GIVEN(dbL0C), AICPROF_GIVEN(iterateOrder);
    return bases > 0;
}
#undef AICPROF_GIVEN
#undef AICPROF_EXPANDED
#undef AICPROF_SPELT

constexpr int32_t L0_BYTES = 64 << 10, L0C_BYTES = 128 << 10, MOST_BIAS = 256;

// `bits` is the size of an element of A and B.
constexpr void double_l0_if_it_fits(TCubeTiling& t, int32_t bits)
{
    t.dbL0A = 2 * t.baseM * t.baseK * bits / 8 <= L0_BYTES ? 2 : 1;
    t.dbL0B = 2 * t.baseN * t.baseK * bits / 8 <= L0_BYTES ? 2 : 1;
}

constexpr int32_t BESIDE_A_COLUMN = 12;  // bytes in L1, for a bias and a scale
constexpr int32_t bytes_in_l1(const TCubeTiling& t, int32_t bits)
{
    return (t.depthA1 * t.baseM + t.depthB1 * t.baseN) * t.baseK * bits / 8 + BESIDE_A_COLUMN * t.baseN;
}

// From the sizes of one core's part, and those base sizes that are above 0.
constexpr bool choose_tiles(TCubeTiling& t, int32_t bits, bool bIsTransposed, int32_t l1Bytes,
                            int32_t l0cBytes = L0C_BYTES)
{
    const int32_t unit = bits < 16 ? 256 / bits : 16, area = l0cBytes / 4;
    const int32_t m = aligned(t.singleCoreM, unit), n = aligned(t.singleCoreN, unit);
    if (m <= 0 || n <= 0 || t.singleCoreK <= 0 || area < unit * unit) return false;
    if (t.baseN <= 0)
        t.baseN = least(least(n, MOST_BIAS), area / (t.baseM > 0 ? t.baseM : least(m, 128)) / unit * unit);
    if (t.baseN <= 0) return false;
    if (t.baseM <= 0) t.baseM = least(least(m, 256), area / t.baseN / unit * unit);
    const int32_t side = most(t.baseM, t.baseN) * bits / 8;
    if (t.baseK <= 0) t.baseK = least(aligned(t.singleCoreK, unit), L0_BYTES / 2 / side / unit * unit);
    if (t.baseM * t.baseK <= 0 || side * t.baseK > L0_BYTES || t.baseM * t.baseN > area) return false;
    const int32_t a = t.baseM * t.baseK * bits / 8, b = t.baseN * t.baseK * bits / 8;
    double_l0_if_it_fits(t, bits);
    t.dbL0C = 1;

    // Two steps of each operand lie in L1. As in the vendor's tilings, one operand gets long steps, which
    // fill up to half of L1, and the other gets steps of two tiles.
    const int32_t room = l1Bytes - BESIDE_A_COLUMN * t.baseN, along = parts(t.singleCoreK, t.baseK);
    const int32_t ofLong = bIsTransposed ? b : a, ofShort = bIsTransposed ? a : b;
    int32_t longStep = 1;
    while (4 * longStep * ofLong <= aligned(l1Bytes, 1024) / 2) longStep *= 2;
    // MDL needs one step to be a multiple of the other, also after a host has changed baseK.
    const bool isEven = least(longStep, along) % 2 == 0;
    const int32_t shortStep = isEven && 2 * (longStep * ofLong + 2 * ofShort) <= room ? 2 : 1;
    const int32_t copies = 2 * (longStep * ofLong + shortStep * ofShort) <= room ? 2 : 1;
    t.stepKa = least(bIsTransposed ? shortStep : longStep, along), t.depthA1 = copies * t.stepKa;
    t.stepKb = least(bIsTransposed ? longStep : shortStep, along), t.depthB1 = copies * t.stepKb;
    t.stepM = t.stepN = 1;
    t.shareL1Size = bytes_in_l1(t, bits), t.shareL0CSize = t.baseM * t.baseN * 4;
    t.batchM = t.batchN = t.singleBatchM = t.singleBatchN = 1;
    return t.shareL1Size <= l1Bytes;
}

}  // namespace aicprof::matmul

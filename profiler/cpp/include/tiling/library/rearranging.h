// The scratch and the tilings of the calls that choose by a mask, pad, broadcast or transpose.
#pragma once

#include "shapes.h"

namespace AscendC::aicprof_scratch {

// The mask of so many elements as halves. One with longer rows is packed in the buffer, unless it is reused.
inline uint32_t select_scratch(const ge::Shape& src0, const ge::Shape& src1, const ge::Shape& mask,
                               uint32_t maskSize, bool reusesMask, uint32_t mostAtOnce)
{
    const ge::Shape& src = size_of(src0) > 1 ? src0 : src1;
    const bool packs = !reusesMask && columns_of(mask) > 1 && columns_of(mask) != columns_of(src);
    const uint32_t halves = 2 * rounded(std::min(size_of(src), mostAtOnce), BLOCK);
    return std::max(4 * REPEAT, halves + 2 * REPEAT) + (packs ? rounded(size_of(src) * maskSize, BLOCK) : 0);
}

// The values of TransposeType that a host passes as numbers.
enum TransposeKind : uint32_t {
    NZ2ND_0213 = 1,
    NZ2NZ_0213,
    NZ2NZ_WITH_N,
    NZ2ND_WITH_N,
    NZ2ND_JOINED,
    NZ2NZ_JOINED,
    ND2ND_ONLY
};

}  // namespace AscendC::aicprof_scratch

namespace AscendC {

inline uint32_t GetDropOutMinTmpSize(const ge::Shape&, uint32_t, bool)
{
    return 2 * AscendC::aicprof_scratch::REPEAT;
}
inline uint32_t GetDropOutMaxTmpSize(const ge::Shape& shape, uint32_t, bool)
{
    using namespace AscendC::aicprof_scratch;
    return 2 * std::max(REPEAT, size_of(shape) * FLOAT);
}
inline void GetDropOutMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool reuses, AICPROF_SIZES)
{
    most = GetDropOutMaxTmpSize(shape, size, reuses), least = GetDropOutMinTmpSize(shape, size, reuses);
}

#define AICPROF_OPERANDS                                                                              \
    const ge::Shape &src0, const ge::Shape &src1, uint32_t, const ge::Shape &mask, uint32_t maskSize, \
        bool reusesMask
#define AICPROF_SELECT(Least, Most, Both)                                                            \
    inline uint32_t Least(AICPROF_OPERANDS)                                                          \
    {                                                                                                \
        return AscendC::aicprof_scratch::select_scratch(src0, src1, mask, maskSize, reusesMask, 4096);       \
    }                                                                                                \
    inline uint32_t Most(AICPROF_OPERANDS)                                                           \
    {                                                                                                \
        return AscendC::aicprof_scratch::select_scratch(src0, src1, mask, maskSize, reusesMask, UINT32_MAX); \
    }                                                                                                \
    inline void Both(AICPROF_OPERANDS, AICPROF_SIZES)                                                \
    {                                                                                                \
        most = Most(src0, src1, 0, mask, maskSize, reusesMask);                                      \
        least = Least(src0, src1, 0, mask, maskSize, reusesMask);                                    \
    }
AICPROF_SELECT(GetSelectMinTmpSize, GetSelectMaxTmpSize, GetSelectMaxMinTmpSize)
AICPROF_SELECT(GetSelectWithBytesMaskMinTmpSize, GetSelectWithBytesMaskMaxTmpSize,
               GetSelectWithBytesMaskMaxMinTmpSize)
#undef AICPROF_SELECT
#undef AICPROF_OPERANDS

inline void GetPadMaxMinTmpSize(const ge::Shape& shape, uint32_t, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    least = 2 * 16 * BLOCK;
    most = parts_of(size_of(shape), 16) * least;
}
inline void PadTilingFunc(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t,
                          PadTiling& tiling)
{
    using AscendC::aicprof_scratch::axis_of;
    tiling.srcHeight = axis_of(shape, 0), tiling.srcWidth = axis_of(shape, 1);
    tiling.srcOriWidth = axis_of(original, 1);
}
inline void GetUnPadMaxMinTmpSize(const AscendC::aicprof_scratch::Platform&, const ge::Shape&, uint32_t,
                                  AICPROF_SIZES)
{
    most = least = 0;
}
inline void UnPadTilingFunc(const ge::Shape& shape, uint32_t, uint32_t, UnPadTiling& tiling)
{
    using AscendC::aicprof_scratch::axis_of;
    tiling.srcHeight = axis_of(shape, 0), tiling.srcWidth = axis_of(shape, 1);
}

inline void GetBroadCastMaxMinTmpSize(const AscendC::aicprof_scratch::Platform&, const ge::Shape& from,
                                      const ge::Shape& to, uint32_t size, bool, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t halves =
        size == 1 ? rounded(2 * size_of(from), BLOCK) + rounded(2 * size_of(to), BLOCK) : 0;
    if (size_of(from) == 1 || size_of(from) == size_of(to)) {
        most = least = size == 1 ? halves + BLOCK : 0;
    } else if (columns_of(from) > 1) {
        most = least = halves + BLOCK;
    } else {  // each row takes a block, and its copy too if that must be packed
        size = std::max(size, 2u);
        const uint32_t row = columns_of(to) * size, unpacked = row % BLOCK ? rounded(row, BLOCK) : 0;
        least = halves + BLOCK / size * (BLOCK + unpacked);
        most = halves + rounded(rows_of(to), 8) * BLOCK + rows_of(to) * unpacked;
    }
}

inline void GetTransposeMaxMinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t kind, AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const uint32_t tile = 16 * 16 * size;
    if (kind == NZ2ND_0213 || kind == NZ2NZ_0213) {
        most = parts_of(axis_of(shape, 2), 16) * tile, least = tile;
    } else {
        most = least = kind < ND2ND_ONLY ? 2 * tile : 0;
    }
}
// The shape is {B, N, S, H / N}, or for ND2ND_ONLY {H, W}. Its fields are where the vendor's tiling has them.
inline void GetTransposeTilingInfo(const ge::Shape& shape, uint32_t, uint32_t size, uint32_t kind,
                                   ConfusionTransposeTiling& tiling)
{
    using namespace AscendC::aicprof_scratch;
    tiling.param0 = BLOCK / size, tiling.param1 = axis_of(shape, 0), tiling.param2 = axis_of(shape, 1);
    const uint32_t rows = rounded(axis_of(shape, 2), 16), width = axis_of(shape, 3);
    if (kind == ND2ND_ONLY) {
        tiling.param3 = tiling.param1 / 16, tiling.param4 = tiling.param1,
        tiling.param5 = tiling.param2 / tiling.param0;
    } else if (kind == NZ2ND_0213 || kind == NZ2NZ_0213) {
        tiling.param3 = rounded(width, 16), tiling.param4 = rows;
    } else if (kind == NZ2NZ_WITH_N) {
        tiling.param3 = width, tiling.param9 = rows;
    } else {
        tiling.param3 = width, tiling.param6 = rows / 16;
    }
}
inline void GetConfusionTransposeMaxMinTmpSize(const ge::Shape& shape, uint32_t size, uint32_t kind,
                                               AICPROF_SIZES)
{
    GetTransposeMaxMinTmpSize(shape, size, kind, most, least);
}
inline void GetConfusionTransposeTilingInfo(const ge::Shape& shape, uint32_t room, uint32_t size,
                                            uint32_t kind, ConfusionTransposeTiling& tiling)
{
    GetTransposeTilingInfo(shape, room, size, kind, tiling);
}
inline void GetConfusionTransposeOnlyTilingInfo(const ge::Shape& shape, uint32_t room, uint32_t size,
                                                ConfusionTransposeTiling& tiling)
{
    GetTransposeTilingInfo(shape, room, size, AscendC::aicprof_scratch::ND2ND_ONLY, tiling);
}

inline bool GetTransDataMaxMinTmpSize(const AscendC::aicprof_scratch::Platform&, const ge::Shape& from,
                                      const ge::Shape& to, ge::DataType type, const TransDataConfig& config,
                                      AICPROF_SIZES)
{
    using namespace AscendC::aicprof_scratch;
    const bool fromPlanes = config.srcFormat == DataFormat::NCDHW;
    const DataFormat other = fromPlanes ? config.dstFormat : config.srcFormat;
    const bool isFractal = other == DataFormat::FRACTAL_Z_3D;
    const ge::Shape& shape = fromPlanes ? from : to;
    if (ge::GetSizeByDataType(type) != 2 || shape.GetDimNum() != 5) return false;
    if (!(fromPlanes || config.dstFormat == DataFormat::NCDHW) ||
        !(isFractal || other == DataFormat::NDC1HWC0))
        return false;
    const uint32_t n = axis_of(shape, 0), c = axis_of(shape, 1), d = axis_of(shape, 2), h = axis_of(shape, 3),
                   w = axis_of(shape, 4);
    const uint32_t n1 = parts_of(n, 16), c1 = parts_of(c, 16);
    const auto expected =
        isFractal ? std::vector<int64_t>{d, c1, h, w, n1, 16, 16} : std::vector<int64_t>{n, d, c1, h, w, 16};
    if ((fromPlanes ? to : from).GetDims() != expected) return false;
    const uint32_t channel = 2 * d * rounded(h * w, 16), image = 16 * c1 * channel, all = 16 * n1 * image;
    if (!isFractal) {
        least = image + (fromPlanes ? channel : 2 * REPEAT);
    } else if (fromPlanes) {
        least = all + std::max(c * channel, 2 * d * h * w * 16 * n1);
    } else {
        least = n % 16 || c % 16 ? 2 * all : all;
    }
    most = least;
    return true;
}

}  // namespace AscendC

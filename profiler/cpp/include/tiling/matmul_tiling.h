// The host's side of Matmul. The tilings are valid, but they are aicprof's own, and may differ from the
// vendor's.
#pragma once

#include <algorithm>
#include <numeric>

#include "../aicprof/graph_types.h"
#include "../aicprof/matmul/tiling.h"
#include "platform/platform_ascendc.h"

namespace matmul_tiling {

#ifdef AICPROF_HOST
using half = double;  // as in CANN, so that sizeof(half) is 8 in a tiling function
constexpr int32_t UINT8_BYTES = 1, INT8_BYTES = 1, FP16_BYTES = 2, FP32_BYTES = 4;
constexpr int32_t C0_SIZE = 16, C0_BYTE_SIZE = 32, BITS_PER_BYTE = 8;
#endif

#define AICPROF_EACH(name, number, bits) DT_##name = number,
enum class DataType : int32_t { AICPROF_DATA_TYPES(AICPROF_EACH) DT_BFLOAT16 = 33 };
#undef AICPROF_EACH
enum class TPosition {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    LCM = VECCALC,
    SPM,
    SHM = SPM,
    TSCM,
    MAX
};
enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class MatrixTraverse { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType { NORMAL, HF32, MXMODE };
enum class DequantType { SCALAR, TENSOR };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33 };

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion{};
    uint64_t l1Size = 0, l0CSize = 0, ubSize = 0, l0ASize = 0, l0BSize = 0;
};

struct MatmulConfigParams {
    MatmulConfigParams(int32_t type = 1, bool cachesUb = false,
                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool convertsInUb = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(convertsInUb)
    {}
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
};

struct SysTilingTempBufSize {
    int32_t ubSize = 0, l1Size = 0, l0cSize = 0;
};

// One tiling serves every layout and template, and most positions, so those are not kept. As in the vendor's
// classes, a setter returns -1 if it refuses its arguments, and -1 as an argument leaves the choice open.
class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() {}
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC&) {}
    explicit MatmulApiTilingBase(const PlatformInfo& info) : l1_(info.l1Size), l0c_(info.l0CSize) {}

    int32_t SetAType(TPosition where, CubeFormat, DataType type, bool = false)
    {
        bits_ = type == DataType::DT_BFLOAT16 ? 16 : aicprof::graph::bits_in(static_cast<int>(type));
        return aIsInL1_ = where == TPosition::TSCM, 0;
    }
    int32_t SetBType(TPosition where, CubeFormat, DataType, bool transposed = false)
    {
        return bIsInL1_ = where == TPosition::TSCM, bIsTransposed_ = transposed, 0;
    }
    int32_t SetCType(TPosition where, CubeFormat, DataType)
    {
        return cIsInUb_ = where >= TPosition::VECIN && where <= TPosition::VECCALC, 0;
    }
    // Every tiling has room in L1 for the widest bias, and for a scale for each column.
    int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return m_ = m, n_ = n, k_ = k, 0; }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb)
    {
        return t_.M = m, t_.N = n, t_.Ka = ka, t_.Kb = kb, 0;
    }
    int32_t EnableBias(bool has = false) { return t_.isBias = has, 0; }
    int32_t SetBias(bool has = false) { return EnableBias(has); }
    int32_t SetSparse(bool isSparse = false) { return isSparse_ = isSparse, 0; }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        auto is_bad = [](int32_t size, int32_t unit) { return size != -1 && (size <= 0 || size % unit); };
        if (is_bad(m, 16) || is_bad(n, 16) || is_bad(k, block())) return -1;
        t_.baseM = m > 0 ? m : t_.baseM, t_.baseN = n > 0 ? n : t_.baseN, t_.baseK = k > 0 ? k : t_.baseK;
        return made_.baseM = t_.baseM, made_.baseN = t_.baseN, made_.baseK = t_.baseK, 0;
    }
    int32_t SetSplitRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1,
                          int32_t minN = -1, int32_t minK = -1)
    {
        return bases_[0] = {minM, maxM}, bases_[1] = {minN, maxN}, bases_[2] = {minK, maxK}, 0;
    }
    // On these chips Matmul takes nothing of UB, and every baseN that aicprof chooses fits the bias table.
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t table = -1, AICPROF_AT)
    {
        using Memory = platform_ascendc::CoreMemType;
        auto is_bad = [at](int32_t given, Memory memory) { return given < -1 || given > size_of(memory, at); };
        if (is_bad(l1, Memory::L1) || is_bad(l0c, Memory::L0_C) || is_bad(ub, Memory::UB) ||
            is_bad(table, Memory::BT))
            return -1;
        return l1_ = l1 == -1 ? l1_ : l1, l0c_ = l0c == -1 ? l0c_ : l0c, 0;
    }
    int32_t SetTraverse(MatrixTraverse order) { return t_.iterateOrder = order == MatrixTraverse::FIRSTN, 0; }
    // The vendor's tilings do not depend on these two either.
    int32_t SetMadType(MatrixMadType) { return 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    void SetMatmulConfigParams(const MatmulConfigParams& params)
    {
        schedule_ = params.scheduleType;
        if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
    }
    void SetMatmulConfigParams(int32_t type = 1, bool cachesUb = false,
                               ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse order = MatrixTraverse::NOSET, bool convertsInUb = false)
    {
        SetMatmulConfigParams(MatmulConfigParams(type, cachesUb, schedule, order, convertsInUb));
    }
#define AICPROF_LAYOUT(Name, B, S, N, G, D)                             \
    int32_t Name(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) \
    {                                                                   \
        return t_.B = b, t_.S = s, t_.N = n, t_.G = g, t_.D = d, 0;     \
    }
    AICPROF_LAYOUT(SetALayout, ALayoutInfoB, ALayoutInfoS, ALayoutInfoN, ALayoutInfoG, ALayoutInfoD)
    AICPROF_LAYOUT(SetBLayout, BLayoutInfoB, BLayoutInfoS, BLayoutInfoN, BLayoutInfoG, BLayoutInfoD)
    AICPROF_LAYOUT(SetCLayout, CLayoutInfoB, CLayoutInfoS1, CLayoutInfoN, CLayoutInfoG, CLayoutInfoS2)
#undef AICPROF_LAYOUT
    int32_t SetBatchInfoForNormal(int32_t ofA, int32_t ofB, int32_t m, int32_t n, int32_t k)
    {
        SetBatchNum(std::max(ofA, ofB)), SetALayout(ofA, m, 1, 1, k), SetBLayout(ofB, n, 1, 1, k);
        return SetCLayout(std::max(ofA, ofB), m, 1, 1, n);
    }
    int32_t SetBatchNum(int32_t count) { return t_.BatchNum = count, 0; }
    int32_t GetBaseM() const { return made_.baseM; }
    int32_t GetBaseN() const { return made_.baseN; }
    int32_t GetBaseK() const { return made_.baseK; }

    // It is for later chips.
    bool EnableL1BankConflictOptimise() const { return false; }

    int64_t GetTiling(TCubeTiling& tiling, AICPROF_AT)
    {
        aicprof::call(at, "Note",
                      AICPROF_TEXT("Matmul's tiling is aicprof's own, and may differ from the vendor's."));
        if (!fixed_bases_fit()) {
            aicprof::call(at, "Note",
                          AICPROF_TEXT("GetTiling fails, as SetFixSplit gave a baseM or a baseN that is "
                                       "larger than one core's part of the matrix."));
            return -1;
        }
        aicprof::matmul::take_given_split(t_), aicprof::matmul::take_given_tiles(t_);
        made_ = t_;
        const int32_t m = rows(), n = columns(), k = k_ > 0 ? k_ : t_.Ka;
        if (t_.M <= 0) made_.M = m, made_.N = n, made_.Ka = made_.Kb = k;
        if (m <= 0 || n <= 0 || k <= 0 || m_ == 0 || n_ == 0 || k_ == 0 || !split(m, n, k)) return -1;
        const bool fits = choose_tiles(l1_ > 0 ? l1_ : size_of(platform_ascendc::CoreMemType::L1, at));
        return tiling = made_, fits ? 0 : -1;
    }

protected:
    struct Range {
        int32_t clamped(int32_t size) const { return std::max(low, high > 0 ? std::min(size, high) : size); }
        int32_t low = -1, high = -1;
    };

    static int64_t size_of(platform_ascendc::CoreMemType memory, aicprof::Site at)
    {
        uint64_t size = 0;
        return platform_ascendc::PlatformAscendC().GetCoreMemSize(memory, size, at), size;
    }
    int32_t block() const { return 256 / std::max(bits_, 4); }
    // Of the part of C that is tiled, which may be less than the original shape.
    int32_t rows() const { return m_ > 0 ? m_ : t_.M; }
    int32_t columns() const { return n_ > 0 ? n_ : t_.N; }

    bool fixed_bases_fit() const
    {
        using aicprof::matmul::aligned;
        const int32_t m = t_.singleCoreM > 0 ? t_.singleCoreM : rows();
        const int32_t n = t_.singleCoreN > 0 ? t_.singleCoreN : columns();
        return t_.baseM <= aligned(m, 16) && t_.baseN <= aligned(n, std::max(16, block()));
    }

    bool choose_tiles(int32_t l1)
    {
        using aicprof::matmul::aligned, aicprof::matmul::parts;
        // A kernel that takes C into UB mostly holds a tile twice there. OUTER_PRODUCT has two tiles in L0C.
        const bool isOuter = schedule_ == ScheduleType::OUTER_PRODUCT;
        const bool isSmall = isOuter || (cIsInUb_ && (t_.baseM <= 0 || t_.baseN <= 0));
        const int32_t l0c = std::min(l0c_ > 0 ? l0c_ : INT32_MAX, aicprof::matmul::L0C_BYTES / (isSmall ? 2 : 1));
        const int32_t unitOfK = isSparse_ ? 64 : std::max(16, block());
        TCubeTiling wanted = made_;
        if (schedule_ == ScheduleType::N_BUFFER_33) {
            if (wanted.baseM <= 0) wanted.baseM = std::min(N_BUFFER_SIDE, aligned(wanted.singleCoreM, 16));
            if (wanted.baseN <= 0) wanted.baseN = std::min(N_BUFFER_SIDE, aligned(wanted.singleCoreN, 16));
            if (wanted.baseK <= 0) wanted.baseK = aligned(parts(wanted.singleCoreK, 3), unitOfK);
        }
        made_ = wanted;
        if (!aicprof::matmul::choose_tiles(made_, bits_, bIsTransposed_, l1, l0c)) return false;

        auto within = [](int32_t fixed, const Range& range, int32_t chosen, int32_t unit) {
            return fixed > 0 ? fixed : std::max(unit, range.clamped(chosen) / unit * unit);
        };
        wanted.baseM = within(wanted.baseM, bases_[0], made_.baseM, 16);
        wanted.baseN = within(wanted.baseN, bases_[1], made_.baseN, 16);
        wanted.baseK = within(wanted.baseK, bases_[2], made_.baseK, unitOfK);
        made_ = wanted;
        if (!aicprof::matmul::choose_tiles(made_, bits_, bIsTransposed_, l1, l0c)) return false;
        if (isOuter) return pair_tiles(l1);
        return schedule_ != ScheduleType::N_BUFFER_33 || keep_all_of_a(l1);
    }
    bool pair_tiles(int32_t l1)
    {
        TCubeTiling& t = made_;
        t.stepKa = t.stepKb = 1, (t.iterateOrder == 1 ? t.stepM : t.stepN) = 2;
        t.depthA1 = 2 * t.stepM, t.depthB1 = 2 * t.stepN, t.shareL0CSize *= 2;
        return count_l1() <= l1;
    }
    bool keep_all_of_a(int32_t l1)
    {
        TCubeTiling& t = made_;
        t.stepM = aicprof::matmul::parts(t.singleCoreM, t.baseM);
        t.stepKa = t.stepKb = aicprof::matmul::parts(t.singleCoreK, t.baseK);
        t.depthA1 = t.stepM * t.stepKa, t.depthB1 = 2 * t.stepKb;
        return t.stepM <= 3 && t.stepKa <= 3 && count_l1() <= l1;
    }
    int32_t count_l1() { return made_.shareL1Size = aicprof::matmul::bytes_in_l1(made_, bits_); }

    // A core's time is that of its products or of its loads, whichever is longer. Many kernels have no code
    // for a tail, so a split without one is preferred. Of two equal splits, it cuts the axis of the smaller
    // base.
    bool split(int32_t m, int32_t n, int32_t k)
    {
        using aicprof::matmul::aligned, aicprof::matmul::parts;
        auto part = [this](int axis, int32_t fixed, int32_t size, int32_t count, int32_t base) {
            if (fixed > 0) return fixed;
            const int32_t unit = std::lcm(base > 0 ? base : 16, std::max(units_[axis], 1));
            return std::min(size, singles_[axis].clamped(aligned(parts(size, count), unit)));
        };
        const int32_t baseM = t_.baseM > 0 ? t_.baseM : 128, baseN = t_.baseN > 0 ? t_.baseN : 256;
        const bool inPairs = cores_ > int32_t(platform_ascendc::PlatformAscendC().GetCoreNumAic());
        const bool isNBuffer = schedule_ == ScheduleType::N_BUFFER_33;
        const double forTails = isNBuffer ? 100 : 1.1;  // its kernels are written for whole tiles
        const double none = 1e300;
        double best = none;
        for (int32_t deep = 1; deep <= (splitsK_ ? cores_ : 1); ++deep) {
            for (int32_t down = 1; down * deep <= (aIsInL1_ ? deep : cores_); ++down) {
                for (int32_t across = 1; across * down * deep <= (bIsInL1_ ? down * deep : cores_);
                     ++across) {
                    const int32_t a = part(0, t_.singleCoreM, m, down, t_.baseM),
                                  b = part(1, t_.singleCoreN, n, across, t_.baseN),
                                  c = part(2, t_.singleCoreK, k, deep, t_.baseK);
                    const int32_t used = std::min<int64_t>(cores_, int64_t{parts(m, a)} * parts(n, b) * parts(k, c));
                    const double loads = double(a) * parts(b, baseN) + double(b) * parts(a, baseM);
                    double time =
                        c * (std::max(double(a) * b / 4096, loads / 48) + loads / 480) + a / 32.0 * b;
                    time *= (m % a || n % b || k % c ? forTails : 1) + 1e-6 * (baseM <= baseN ? across : down);
                    if (time >= best || (inPairs && used > 1 && used % 2)) continue;
                    if (isNBuffer && a > 3 * baseM) continue;
                    best = time, made_.usedCoreNum = used;
                    made_.singleCoreM = a, made_.singleCoreN = b, made_.singleCoreK = c;
                }
            }
        }
        return best < none;
    }

    static constexpr int32_t N_BUFFER_SIDE = 128;
    TCubeTiling t_, made_;
    Range bases_[3], singles_[3];  // along M, N and K
    int32_t units_[3] = {};
    int32_t m_ = -1, n_ = -1, k_ = -1, bits_ = 16, l1_ = -1, l0c_ = -1, cores_ = 1;
    ScheduleType schedule_ = ScheduleType::INNER_PRODUCT;
    bool splitsK_ = false, aIsInL1_ = false, bIsInL1_ = false, bIsTransposed_ = false, cIsInUb_ = false;
    bool isSparse_ = false;
};

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
    int32_t SetDim(int32_t cores) { return cores_ = std::max(cores, 1), 0; }
    void EnableMultiCoreSplitK(bool splits) { splitsK_ = splits; }
    void SetSplitK(bool splits) { EnableMultiCoreSplitK(splits); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        return t_.singleCoreM = m, t_.singleCoreN = n, t_.singleCoreK = k, 0;
    }
    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1,
                           int32_t minN = -1, int32_t minK = -1)
    {
        return singles_[0] = {minM, maxM}, singles_[1] = {minN, maxN}, singles_[2] = {minK, maxK}, 0;
    }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return units_[0] = m, units_[1] = n, units_[2] = k, 0; }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) const
    {
        return m = made_.singleCoreM, n = made_.singleCoreN, k = made_.singleCoreK, made_.usedCoreNum > 0 ? 0 : -1;
    }
    int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across) const
    {
        if (made_.usedCoreNum <= 0) return -1;
        down = aicprof::matmul::parts(rows(), made_.singleCoreM),
        across = aicprof::matmul::parts(columns(), made_.singleCoreN);
        return cores = made_.usedCoreNum, 0;
    }
};

// It tiles for one core. The kernel deals out the batches.
class BatchMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
    int32_t GetCoreNum(int32_t& cores, int32_t& down, int32_t& across, int32_t& batchesDown,
                       int32_t& batchesAcross) const
    {
        if (made_.usedCoreNum <= 0) return -1;
        return cores = down = across = batchesDown = batchesAcross = 1, 0;
    }
};

}  // namespace matmul_tiling

// Each size grows to what this tiling needs, so that one result can cover several Matmuls.
#define AICPROF_TMP_SIZE(Name)                                                                  \
    inline int32_t Name(const TCubeTiling& tiling, matmul_tiling::SysTilingTempBufSize& sizes)  \
    {                                                                                           \
        sizes.l1Size = std::max(sizes.l1Size, tiling.shareL1Size);                              \
        sizes.l0cSize = std::max(sizes.l0cSize, tiling.shareL0CSize);                           \
        sizes.ubSize = std::max({sizes.ubSize, tiling.shareUbSize, 2 * tiling.transLength});    \
        return 0;                                                                               \
    }
AICPROF_TMP_SIZE(MatmulGetTmpBufSize)
AICPROF_TMP_SIZE(MatmulGetTmpBufSizeV2)
AICPROF_TMP_SIZE(MultiCoreMatmulGetTmpBufSize)
AICPROF_TMP_SIZE(MultiCoreMatmulGetTmpBufSizeV2)
AICPROF_TMP_SIZE(BatchMatmulGetTmpBufSize)
AICPROF_TMP_SIZE(BatchMatmulGetTmpBufSizeV2)
#undef AICPROF_TMP_SIZE

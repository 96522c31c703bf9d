// What a kernel has asked of a Matmul object: its shapes and operands, and the tile of C that it has reached.
#pragma once

#include "types.h"

namespace aicprof::matmul {

// Data that Matmul reads or writes. In L1 a matrix is whole, and in NZ.
template <typename T>
struct Placed {
    Placed() {}
    Placed(const GlobalTensor<T>& tensor) : global(tensor) {}
    Placed(const LocalTensor<T>& tensor) : inL1(tensor), isInL1(true) {}
    Placed operator[](uint64_t index) const { return isInL1 ? Placed(inL1[index]) : Placed(global[index]); }

    GlobalTensor<T> global;
    LocalTensor<T> inL1;
    bool isInL1 = false;
};

// A or B.
template <typename T>
struct Source : Placed<T> {
    void set(const Placed<T>& place, bool transposed)
    {
        static_cast<Placed<T>&>(*this) = place;
        isTransposed = transposed, ++serial;
    }
    bool isTransposed = false;
    uint32_t serial = 0;  // it changes whenever L1's copy of the operand gets out of date
};

// One core's part of an operand, and the whole of it. The outer axis is M for A, and N for B.
struct Extent {
    int32_t outer, k;
    int64_t wholeOuter, wholeK;
};

struct Shape3 {
    int32_t m = 0, n = 0, k = 0;
};

struct Tile {
    int32_t row = 0, column = 0, rows = 0, columns = 0;
};

template <typename Form>
struct Request {
    template <bool isA>
    auto& source()
    {
        if constexpr (isA) {
            return a;
        } else {
            return b;
        }
    }
    // Of the elements that are stored, which are half of those of a sparse B.
    template <bool isA>
    Extent extent() const
    {
        Extent size = isA ? Extent{single.m, single.k, t.M, t.Ka} : Extent{single.n, single.k, t.N, t.Kb};
        if (PhyPosIsUB(Form::template Input<isA>::pos)) size.wholeOuter = size.outer, size.wholeK = size.k;
        if (inBatch[isA].k > 0) size = inBatch[isA];
        if (!isA && Form::IS_SPARSE) size.k = parts(size.k, 2), size.wholeK /= 2;
        return size;
    }

    void take_tiling(Site at, const TCubeTiling* tiling)
    {
        if (tiling) t = *tiling;
        if constexpr (Form::IS_CONSTANT) take_constants(Form::GIVEN);
        if (take_given_tiles(t)) double_l0_if_it_fits(t, bytes_of<typename Form::In>(8));
        if (t.baseM <= 0 || t.baseN <= 0 || t.baseK <= 0 || (t.baseM % 16 && !Form::IS_ONE_ROW) ||
            t.baseN % 16 || t.baseK % Form::C0)
            call(at, "Fault",
                 AICPROF_TEXT("Matmul needs a tiling whose baseM, baseN and baseK are whole fractals"));
        constexpr MatmulConfig c = Form::CFG;
        if (c.iterateOrder != IterateOrder::UNDEF) t.iterateOrder = static_cast<int32_t>(c.iterateOrder);
        for (int32_t* count : {&t.stepM, &t.stepN, &t.stepKa, &t.stepKb}) *count = most(*count, 1);
        single = {t.singleCoreM, t.singleCoreN, t.singleCoreK}, columnsOfC = t.N;
        if (c.doSpecialBasicBlock && c.singleCoreM > 0)
            single = {int32_t(c.singleCoreM), int32_t(c.singleCoreN), int32_t(c.singleCoreK)};
        restart();
    }

    void restart() { reached = -1, isDone = false; }
    bool is_at_start() const { return reached < 0 && !isDone; }

    // Moves on to what one Iterate computes. ORDER_M goes down a band of stepN columns of tiles, and ORDER_N
    // along a band of stepM rows.
    bool advance()
    {
        const int32_t down = parts(single.m, t.baseM), across = parts(single.n, t.baseN),
                      deep = Form::CFG.isPartialOutput ? parts(single.k, t.baseK) : 1;
        if (isDone || ++reached >= down * across * deep) return isDone = true, false;
        const bool byRows = goes_by_rows();
        const int32_t length = byRows ? across : down, tile = reached / deep;
        const int32_t step = Form::IS_N_BUFFER ? 1 : most(byRows ? t.stepM : t.stepN, paired_at_least());
        const int32_t band = tile / (step * length) * step,
                      width = least(step, (byRows ? down : across) - band);
        const int32_t within = tile - band * length, along = within / width, aside = band + within % width;
        atOnce = least(Form::MOST_AT_ONCE, band + width - aside), reached += atOnce - 1;
        for (int32_t index = 0; index < atOnce; ++index)
            tiles[index] = byRows ? tile_at(aside + index, along) : tile_at(along, aside + index);
        firstK = reached % deep * t.baseK;
        endK = deep > 1 ? least(firstK + t.baseK, single.k) : single.k;
        return true;
    }
    bool goes_by_rows() const { return t.iterateOrder == 1 && !Form::IS_N_BUFFER && !Form::CFG.doSpecialMDL; }

    // A triangular policy goes past the tiles on one side of the diagonal, and neither computes nor writes them.
    bool leaves_out(const Tile& tile) const
    {
        const int32_t below = tile.row / t.baseM - tile.column / t.baseN;
        return (Form::POLICY == PolicyType::MATMUL_UPPER_TRIANGULAR && below > 0) ||
               (Form::POLICY == PolicyType::MATMUL_LOWER_TRIANGULAR && below < 0);
    }

    TCubeTiling t;  // with the M, N, Ka and Kb of SetOrgShape
    Shape3 single;
    int32_t columnsOfC = 0, hf32 = 0;
    Source<typename Form::In> a;
    Source<typename Form::B::T> b;
    typename Form::In scalarOfA{};
    GlobalTensor<uint8_t> sparseIndex;
    Placed<typename Form::Bias::T> bias;
    Placed<uint64_t> scales;
    uint64_t scale = 0, userInfo = 0, userData = 0;
    bool hasBias = false, hasScale = false, hasScales = false;

    Extent inBatch[2] = {};  // of B and of A, where the layout of a batch decides it
    Tile tiles[2];
    int32_t reached = -1, atOnce = 1, firstK = 0, endK = 0;
    bool isDone = false;

private:
    // The matrices of a batch lie whole in L1, so their tiles form pairs whatever the steps are.
    static constexpr int32_t paired_at_least() { return Form::IS_BATCH ? Form::MOST_AT_ONCE : 1; }

    Tile tile_at(int32_t down, int32_t across) const
    {
        const int32_t row = down * t.baseM, column = across * t.baseN;
        return {row, column, least(t.baseM, single.m - row), least(t.baseN, single.n - column)};
    }

    void take_constants(const TCubeTiling& constant)
    {
        int32_t fields[sizeof t / sizeof(int32_t)], fixed[sizeof t / sizeof(int32_t)];
        __builtin_memcpy(fields, &t, sizeof t), __builtin_memcpy(fixed, &constant, sizeof t);
        for (size_t index = 0; index < sizeof t / sizeof(int32_t); ++index)
            if (fixed[index] > 0) fields[index] = fixed[index];
        __builtin_memcpy(static_cast<void*>(&t), fields, sizeof t);
        if (constant.isBias == 0) t.isBias = 0;
        if (constant.iterateOrder == 0) t.iterateOrder = 0;
    }
};

}  // namespace aicprof::matmul

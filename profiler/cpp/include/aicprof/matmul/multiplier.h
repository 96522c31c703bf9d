// The work of one Matmul object on a Cube core: copies, LoadData, Mmad and Fixpipe, as the tiling's fields say.
#pragma once

#include "../basic/sync.h"
#include "checks.h"
#include "modules.h"
#include "operands.h"
#include "results.h"

namespace aicprof::matmul {

template <typename Form>
class Multiplier {
    using In = typename Form::In;
    using Out = typename Form::Out;
    using Sum = typename Form::Sum;
    static constexpr MatmulConfig CFG = Form::CFG;

public:
    ~Multiplier()
    {
        const bool hasPipe = room_.pipe && place.pipe == room_.pipe && place.pipeIsLive;
        if (hasPipe && room_.pipe->matmuls_.user == this) room_.pipe->matmuls_.user = nullptr;
    }

    void lay_out(Site at, Request<Form>& r, TPipe* pipe)
    {
        check_form<Form>(at, r.t);
        drain(at), room_ = {pipe}, bias_ = {}, writer_ = {};
        inA_.init(at, r.t), inB_.init(at, r.t), modules_.init_modules(r);
        if (!Form::IS_BATCH) take_room_for_tiles(at, r.t);
        halves_ = r.t.dbL0A > 1 && r.t.dbL0B > 1 ? 2 : 1, half_ = slot_ = 0, keptHalf_ = -1;
        if (PhyPosIsL0C(Form::C::pos)) return;
        // With a unit flag the next tile follows Fixpipe through the same buffer.
        slots_ = r.t.dbL0C > 1 && !CFG.enUnitFlag ? 2 : 1;
        tileSize_ = aligned(r.t.baseM, 16) * aligned(r.t.baseN, Form::UNIT);
        const int32_t atOnce = CFG.doSpecialMDL ? least(r.t.stepN, 2) : Form::MOST_AT_ONCE;
        slotSize_ = atOnce * tileSize_, slots_ = atOnce > 1 ? 1 : slots_;
        l0c_ = room_.take<Sum, TPosition::CO1>(at, slots_ * slotSize_ * sizeof(Sum));
        l0cIsFree_.first = l0c_.GetPhyAddr() + BESIDE_UNIT_FLAGS;
    }

    // What the request has reached, into L0C. With `adds`, it goes on top of what is there.
    void compute(Site at, Request<Form>& r, bool adds)
    {
        stop(at, PhyPosIsL0C(Form::C::pos), AICPROF_TEXT("with C in CO1, give Iterate the tensor for its result"));
        if (r.leaves_out(r.tiles[0])) return;
        take_turn(at);
        if (!adds) slot_ = (slot_ + 1) % slots_;
        if (CFG.enUnitFlag && holdsResult_)
            call(at, "Hazard", "invalid-sync",
                 AICPROF_TEXT("With enUnitFlag, this Iterate waits until GetTensorC has taken the last result "
                              "out of L0C. It hangs on the chip."),
                 AICPROF_TEXT("Set enUnitFlag to false in the MatmulConfig, to add up several products in L0C."),
                 "Iterate");
        l0cIsFree_.wait(at, slot_);
        hasUnitFlag_ = USES_UNIT_FLAGS && !holdsResult_ && writes_all_fractals(r);
        if (!hasUnitFlag_) await_fixpipe(at);
        holdsResult_ = true, isHandedOver_ |= hasUnitFlag_;
        multiply(at, r, l0c_[slot_ * slotSize_], adds);
    }
    void compute_into(Site at, Request<Form>& r, const LocalTensor<Sum>& c, bool adds)
    {
        if (r.leaves_out(r.tiles[0])) return;
        take_turn(at), hasUnitFlag_ = USES_UNIT_FLAGS, multiply(at, r, c, adds);
    }

    void write(Site at, Request<Form>& r, const Target<Out>& to)
    {
        stop(at, r.reached < 0 || PhyPosIsL0C(Form::C::pos),
             AICPROF_TEXT("GetTensorC has no tile to copy: it follows an Iterate into Matmul's own L0C"));
        if (r.leaves_out(r.tiles[0])) return;
        const bool isFlagged = hasUnitFlag_ && isHandedOver_;
        l0cIsFree_.wait(at, slot_);
        if (!isFlagged) hand_over(at, HardEvent::M_FIX, l0cIsFree_.first + slot_);
        for (int32_t index = 0; index < r.atOnce; ++index)
            writer_.write(at, room_, r, r.tiles[index], l0c_[slot_ * slotSize_ + index * tileSize_],
                          to[to.isPacked ? index * r.t.baseM * r.t.baseN : 0], isHandedOver_ ? HANDS_OVER : 0);
        if (!isFlagged) l0cIsFree_.set(at, slot_);
        holdsResult_ = isHandedOver_ = false, isBeingWritten_ |= isFlagged;
    }

    // Packed tiles follow each other, each with the room of a whole one. `written` is called after each.
    template <typename Callback>
    void all_tiles(Site at, Request<Form>& r, const Target<Out>& to, bool adds, const Callback& written)
    {
        for (uint64_t done = 0; r.advance(); done += r.atOnce * r.t.baseM * r.t.baseN)
            compute(at, r, adds), write(at, r, to[to.isPacked ? done : 0]), written();
    }
    void all_tiles(Site at, Request<Form>& r, const Target<Out>& to, bool adds = false)
    {
        all_tiles(at, r, to, adds, [] {});
    }

    void all_matrices(Site at, Request<Form> r, const Batch& batch, const Target<Out>& to, bool adds)
    {
        check_batch(at, r, batch, to.isPacked), take_turn(at);
        const Matrices<Form, true> a(r, batch);
        const Matrices<Form, false> b(r, batch);
        const Results<Form> c(r, to.isPacked);
        const int32_t group = take_room_for_batch(at, r.t, a, b, batch.count());
        const auto biases = r.bias;
        const bool hasBias = r.hasBias;
        r.columnsOfC = c.pitch;
        for (int32_t product = 0; product < batch.count(); ++product) {
            select(at, r, inA_, a, product, group), select(at, r, inB_, b, product, group);
            r.hasBias = hasBias && product % c.summed == 0;
            if (r.hasBias && CFG.isBiasBatch) r.bias = biases[product / c.summed * r.single.n];
            r.restart();
            all_tiles(at, r, {to.place[c.start(product)], c.summed > 1 ? ATOMIC_ADD : to.atomic, false}, adds);
        }
        forget();
    }

    // The kernel may use L0A and L0B itself, or end, after any call.
    void leave_l0(Site at) { l0IsFree_.wait_for_all(at); }
    void drain(Site at)
    {
        leave_l0(at), inA_.drain(at), inB_.drain(at), l0cIsFree_.wait_for_all(at);
        await_fixpipe(at), bias_.drain(at), writer_.drain(at);
    }
    void end(Site at, Request<Form>& r)
    {
        modules_.end_modules(r), drain(at), forget(), lacksEnd_ = false;
    }
    // A shared operand stays in L1.
    void forget()
    {
        if (!inA_.IS_SHARED) inA_.forget();
        if (!inB_.IS_SHARED) inB_.forget();
        keptTile_ = -1;
    }
    void expect_end() { lacksEnd_ = true; }

private:
    static constexpr uint8_t ATOMIC_ADD = 1, KEEPS = 2, HANDS_OVER = 3;  // the last two are unit flags
    // Fixpipe cannot split channels under a unit flag, though the usual settings have `enUnitFlag`.
    static constexpr bool USES_UNIT_FLAGS = CFG.enUnitFlag && !CFG.isEnableChannelSplit;
    static constexpr uint32_t BESIDE_UNIT_FLAGS = 256;  // which have a number for each fractal of L0C
    // The flags of L0 are for its two halves, the bias table, and the halves of an operand that stays there.
    static constexpr int32_t TABLE = 2, KEPT = 3;
    static constexpr int32_t FRACTALS_WITH_NO_BARRIER = 10;  // the reference's rule for Mmads on one result
    static constexpr const char* KIND = Form::IS_CONSTANT ? "constant" : Form::IS_IN_STEPS ? "mdl" : "norm";

    // Two tiles that are computed together have one operand in common. A constant A of one tile serves all.
    template <bool isA>
    static constexpr bool stays_in_l0()
    {
        if (IS_USERS<typename Form::template CopyCubeIn<isA>>) return false;
        if (Form::IS_OUTER_PRODUCT) return CFG.doNorm && isA == (CFG.iterateOrder != IterateOrder::ORDER_N);
        return isA && !Form::IS_BATCH && !CFG.isA2B2Shared && (CFG.doNorm || CFG.doMultiDataLoad) &&
               CFG.singleCoreM > 0 && CFG.singleCoreM <= CFG.basicM && CFG.singleCoreK <= CFG.basicK;
    }

    void take_turn(Site at)
    {
        stop(at, room_.pipe == nullptr, AICPROF_TEXT("this Matmul has no tiling: call Init first"));
        auto& shared = room_.pipe->matmuls_;
        if (shared.user == this) return;
        if (shared.user) shared.leave(shared.user, at);
        shared.leave = [](void* user, Site from) { static_cast<Multiplier*>(user)->give_way(from); };
        shared.user = this, inA_.forget(), inB_.forget(), keptTile_ = -1;
    }
    void give_way(Site at)
    {
        discourage(at, lacksEnd_,
                   AICPROF_TEXT("Another Matmul object was used last, and has had no End since. The two share L1 "
                                "and L0C, so on the chip they may overwrite each other's tiles."),
                   AICPROF_TEXT("Call End on each object before you use the next."), "End");
        drain(at), lacksEnd_ = false;
    }

    // Integers are turned in squares, so Mmad may fill more fractals than Fixpipe reads, or fewer. A unit flag
    // needs the same ones, so such a last column of tiles has ordinary flags.
    static int32_t columns_of_mmad(const Request<Form>& r, const Tile& tile)
    {
        return r.b.isTransposed ? tile.columns : aligned(tile.columns, Form::UNIT);
    }
    static bool writes_all_fractals(const Request<Form>& r)
    {
        const Tile& last = r.tiles[r.atOnce - 1];
        return parts(columns_of_mmad(r, last), 16) == parts(Writer<Form>::columns_of(last), 16);
    }
    // Of one that had a unit flag.
    void await_fixpipe(Site at)
    {
        if (isBeingWritten_) hand_over(at, HardEvent::FIX_M, l0cIsFree_.first + 2);
        isBeingWritten_ = false;
    }

    void take_room_for_tiles(Site at, const TCubeTiling& t)
    {
        inA_.take_room_for_tiles(at, room_, t), inB_.take_room_for_tiles(at, room_, t);
    }

    // Returns how many products have their whole matrices brought into L1 at once, or 0 if they go by tiles.
    // Half of a batch is copied while the other half is multiplied.
    int32_t take_room_for_batch(Site at, const TCubeTiling& t, const Matrices<Form, true>& a,
                                const Matrices<Form, false>& b, int32_t products)
    {
        const int64_t free = AICPROF_TOTAL_L1_BYTES - room_.pipe->matmuls_.start[0] - (t.isBias ? 4 * t.baseN : 0);
        const bool byTiles = CFG.batchMode == BatchMode::SINGLE_LARGE_THAN_L1;
        const bool isCut = CFG.batchMode == BatchMode::BATCH_LARGE_THAN_L1;
        const int64_t atOnce = isCut ? bytes_of<In>(a.sizeInL1 + b.sizeInL1) : a.bytes_of_all() + b.bytes_of_all();
        forbid(at, !byTiles && atOnce > AICPROF_TOTAL_L1_BYTES,
               AICPROF_TEXT("The matrices of A and B that this BatchMode brings into L1 at once do not fit there."),
               AICPROF_TEXT("Take fewer matrices at a time, or give the MatmulConfig another BatchMode."),
               "IterateBatch");
        auto fits = [&](int32_t group) { return a.need(group).bytes() + b.need(group).bytes() <= free; };
        int32_t group = products % 2 ? products : products / 2;
        while (group > 1 && !fits(group)) group = parts(group, 2);
        if (byTiles || !fits(group) || !a.has_whole_blocks(t.baseM) || !b.has_whole_blocks(t.baseN)) group = 0;

        const auto forA = a.need(most(group, 1));
        const auto forB = b.need(most(group, 1));
        const bool isReady = group == 0 ? hasRoomForTiles_ && inA_.has_room(1, 1) && inB_.has_room(1, 1)
                                        : inA_.has_room(forA.slots, forA.size) && inB_.has_room(forB.slots, forB.size);
        if (isReady) return group;
        drain(at), room_.empty_l1(), bias_ = {}, writer_ = {}, hasRoomForTiles_ = group == 0;
        if (group == 0) {
            take_room_for_tiles(at, t);
        } else {
            inA_.take_room(at, room_, forA.slots, forA.size), inB_.take_room(at, room_, forB.slots, forB.size);
        }
        return group;
    }

    // Makes the matrix that this product takes the request's operand.
    template <bool isA>
    static void select(Site at, Request<Form>& r, Operand<Form, isA>& operand, const Matrices<Form, isA>& matrices,
                       int32_t product, int32_t group)
    {
        using Layout = InL1<Form, isA>;
        const Extent& size = matrices.extent;
        const int32_t index = matrices.taken_by(product);
        Placed<typename Layout::T> matrix = matrices[index];
        if (group > 0 && !matrix.isInL1) {
            const auto span = matrices.span(product / group * group, group);
            const auto held = operand.fetch_matrices(at, int64_t{span.first} << 32 | span.count, [&](const auto& to) {
                for (int32_t done = 0; done < span.count; ++done)
                    Layout::copy(at, to[done * matrices.sizeInL1], matrices[span.first + done].global,
                                 Layout::k_is_rows(matrices.all), size, {0, 0, size.outer, size.k});
            });
            matrix = held[(index - span.first) * matrices.sizeInL1];
        }
        r.template source<isA>().set(matrix, matrices.all.isTransposed);
        r.inBatch[isA] = size;
    }

    void multiply(Site at, Request<Form>& r, const LocalTensor<Sum>& c, bool adds)
    {
        const TCubeTiling& t = r.t;
        if (r.reached < r.atOnce) check_product(at, r);
        if (adds) r.hasBias = false;
        modules_.start_tile(r);
        for (int32_t index = 0; index < r.atOnce; ++index)
            call(at, "MatmulTile", KIND, bytes_of<In>(8), r.single.m, r.single.n, r.single.k, t.baseM, t.baseN,
                 t.baseK, t.depthA1, t.depthB1, inA_.step(), inB_.step(), halves_ == 2, slots_ == 2,
                 r.goes_by_rows(), Form::IS_IN_STEPS, copies_along_k<true>(r), copies_along_k<false>(r));
        if (r.hf32) SetHF32Mode(true, at), SetHF32TransMode(r.hf32 - 1, at);
        const int32_t steps = parts(r.endK - r.firstK, t.baseK), skipped = steps_before_start(r);
        for (int32_t step = 0; step < steps; ++step) {
            const int32_t k = r.firstK + (step + skipped) % steps * t.baseK;
            for (int32_t index = 0; index < r.atOnce; ++index)
                multiply_once(at, r, r.tiles[index], k, c[index * tileSize_], step == 0 && !adds, step == steps - 1);
        }
        if (r.hf32) SetHF32Mode(false, at);
    }
    template <bool isA>
    static bool copies_along_k(Request<Form>& r)
    {
        const auto& source = r.template source<isA>();
        return Form::template Input<isA>::format == CubeFormat::ND && !source.isInL1 && source.isTransposed != isA;
    }
    // Each core starts at a place of its own along K, so that the cores do not read the same lines at once.
    static int32_t steps_before_start(const Request<Form>& r)
    {
        if (!CFG.enableKdimReorderLoad || !CFG.doMultiDataLoad || CFG.isPartialOutput) return 0;
        const int32_t longer = most(r.t.stepKa, r.t.stepKb);
        return GetBlockIdx() % parts(r.single.k, longer * r.t.baseK) * longer;
    }

    void multiply_once(Site at, Request<Form>& r, const Tile& tile, int32_t k, const LocalTensor<Sum>& c,
                       bool starts, bool ends)
    {
        call(at, "MatmulStep", KIND);
        const auto ownA = fetch(at, r, inA_, tile, k);
        const auto ownB = fetch(at, r, inB_, tile, k);
        if (CFG.doMultiDataLoad && k == 0 && CFG.doMTE2Preload == 1) inA_.preload(at, r, tile.row);
        if (CFG.doMultiDataLoad && k == 0 && CFG.doMTE2Preload == 2) inB_.preload(at, r, tile.column);
        if (halves_ == 2 && most(inA_.bytes_in_l0(), inB_.bytes_in_l0()) > L0_BYTES / 2) stop_doubling(at);
        l0IsFree_.wait(at, half_ = (half_ + 1) % halves_);
        const auto a = load(at, r, inA_, tile, k);
        const auto b = load(at, r, inB_, tile, k);

        const bool isBiased = starts && r.hasBias && r.firstK == 0 && CFG.enableSetBias;
        const int32_t n = columns_of_mmad(r, tile);
        // With an m of 1, Mmad reads A as a plain row.
        MmadParams shape(Form::IS_ONE_ROW ? 1 : most(tile.rows, 2), n, least(r.t.baseK, r.single.k - k),
                         hasUnitFlag_ ? ends ? HANDS_OVER : KEEPS : 0, false, starts && !isBiased);
        shape.kDirectionAlign = inA_.is_turned();
        const LocalTensor<Sum> bias = isBiased ? load_bias(at, r, tile, n) : LocalTensor<Sum>();
        hand_over(at, HardEvent::MTE1_M);
        if constexpr (Form::IS_SPARSE) {
            shape.cmatrixSource = isBiased, MmadWithSparse(c, a, b, shape, at);
        } else if (isBiased) {
            Mmad(c, a, b, bias, shape, at);
        } else {
            Mmad(c, a, b, shape, at);
        }
        if (parts(tile.rows, 16) * parts(n, 16) < FRACTALS_WITH_NO_BARRIER) PipeBarrier<PIPE_M>(at);
        l0IsFree_.set(at, half_);
        if (isBiased) l0IsFree_.set(at, TABLE);
        if constexpr (IS_USERS<typename Form::Policy::CopyCubeInA>) modules_.template clear_tile<true>(ownA, tile, k);
        if constexpr (IS_USERS<typename Form::Policy::CopyCubeInB>) modules_.template clear_tile<false>(ownB, tile, k);
    }

    // Returns the tile if the kernel's own module has brought it.
    template <bool isA>
    auto fetch(Site at, Request<Form>& r, Operand<Form, isA>& operand, const Tile& tile, int32_t k)
    {
        LocalTensor<typename Form::template Input<isA>::T> own;
        const int32_t outer = isA ? tile.row : tile.column;
        if constexpr (IS_USERS<typename Form::template CopyCubeIn<isA>>) {
            own = modules_.template load_tile<isA>(tile, k);
            operand.take_tile(own, r, outer, k);
        } else if (!is_kept<isA>(r, tile, k)) {
            operand.fetch(at, r, outer, k);
        }
        return own;
    }
    template <bool isA>
    auto load(Site at, Request<Form>& r, Operand<Form, isA>& operand, const Tile& tile, int32_t k)
    {
        using Tensor = LocalTensor<typename Form::template Input<isA>::T>;
        if (!stays_in_l0<isA>()) return operand.load(at, r, half_);
        if (is_kept<isA>(r, tile, k)) return Tensor(kept_);
        if (keptHalf_ >= 0) l0IsFree_.set(at, KEPT + keptHalf_);
        keptHalf_ = (keptHalf_ + 1) % halves_, l0IsFree_.wait(at, KEPT + keptHalf_);
        keptTile_ = number_of<isA>(tile, k), keptSerial_ = r.template source<isA>().serial;
        return Tensor(kept_ = operand.load(at, r, keptHalf_));
    }
    template <bool isA>
    bool is_kept(Request<Form>& r, const Tile& tile, int32_t k) const
    {
        return stays_in_l0<isA>() && keptTile_ == number_of<isA>(tile, k) &&
               keptSerial_ == r.template source<isA>().serial;
    }
    template <bool isA>
    static int64_t number_of(const Tile& tile, int32_t k)
    {
        return int64_t{isA ? tile.row : tile.column} << 32 | k;
    }

    void stop_doubling(Site at)
    {
        forbid(at, true,
               AICPROF_TEXT("dbL0A and dbL0B are 2, but a tile of A or B takes more than half of L0A or L0B."),
               AICPROF_TEXT("Lower baseK, or set dbL0A and dbL0B to 1."), "TCubeTiling");
        leave_l0(at), halves_ = 1;
    }

    LocalTensor<Sum> load_bias(Site at, const Request<Form>& r, const Tile& tile, int32_t n)
    {
        using T = typename Form::Bias::T;
        const LocalTensor<Sum> table(TPosition::C2, 0, AlignUp(n, 32), at);
        if constexpr (std::is_same_v<T, Sum> || (std::is_same_v<T, half> && std::is_same_v<Sum, float>)) {
            const Placed<T> row = r.bias[tile.column];
            const auto inL1 = row.isInL1 ? row.inL1 : bias_.fetch(at, room_, row.global, tile.columns, r.t.baseN);
            l0IsFree_.wait(at, TABLE);
            DataCopy(table, inL1, DataCopyParams(1, DivCeil(n * sizeof(T), 64), 0, 0), at);
            if (!row.isInL1) bias_.release(at);
        }
        return table;
    }

    Room room_;
    Operand<Form, true> inA_;
    Operand<Form, false> inB_;
    Modules<Form> modules_;
    RowBuffer<HardEvent::MTE2_MTE1, HardEvent::MTE1_MTE2> bias_;
    Writer<Form> writer_;
    LocalTensor<Sum> l0c_;
    Window kept_;
    Flags<HardEvent::M_MTE1> l0IsFree_;
    Flags<HardEvent::FIX_M> l0cIsFree_;
    int64_t keptTile_ = -1;
    uint32_t keptSerial_ = 0;
    int32_t halves_ = 1, half_ = 0, keptHalf_ = -1, slots_ = 1, slot_ = 0, slotSize_ = 0, tileSize_ = 0;
    bool hasUnitFlag_ = false, holdsResult_ = false, isHandedOver_ = false, isBeingWritten_ = false;
    bool lacksEnd_ = false, hasRoomForTiles_ = false;
};

}  // namespace aicprof::matmul

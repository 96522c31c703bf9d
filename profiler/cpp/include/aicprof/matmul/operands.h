// A or B on its way to the Cube: the tile that is needed next, where it lies in L1, and its load into L0.
#pragma once

#include "../basic/cube.h"
#include "fetching.h"

namespace aicprof::matmul {

template <typename Form, bool isA>
class Operand {
    using Layout = InL1<Form, isA>;
    using Type = typename Layout::Type;
    using T = typename Type::T;
    static constexpr int32_t C0 = Form::C0, UNIT = Form::UNIT;
    static constexpr bool IS_SPARSE = !isA && Form::IS_SPARSE;
    static constexpr bool IS_SCALAR = Type::format == CubeFormat::SCALAR;
    static constexpr bool IS_RESIDENT = isA && Form::IS_N_BUFFER;

public:
    // It stays in L1 for the other Vector core, for as long as its address is the same.
    static constexpr bool IS_SHARED = Type::ibShare && Form::CFG.doIBShareNorm;
    static constexpr bool NEEDS_L1 =
        !PhyPosIsL1(Type::pos) && !IS_SCALAR && !IS_USERS<typename Form::template CopyCubeIn<isA>>;

    void init(Site at, const TCubeTiling& t)
    {
        outer_ = isA ? t.baseM : t.baseN, k_ = IS_SPARSE ? t.baseK / 2 : t.baseK;
        l0_ = LocalTensor<uint8_t>(isA ? TPosition::A2 : TPosition::B2, 0, L0_BYTES, at);
        slotSize_ = 0, slots_.init(0, 0), forget();
    }

    // Norm brings one tile at a time. MDL brings steps of tiles, into one buffer or two.
    void take_room_for_tiles(Site at, Room& room, const TCubeTiling& t)
    {
        int32_t slots = least(most(isA ? t.depthA1 : t.depthB1, 1), MOST_SLOTS), side = 1;
        if (Form::IS_IN_STEPS) {
            step_ = isA ? t.stepKa : t.stepKb, side = isA ? t.stepM : t.stepN;
            slots = (isA ? t.depthA1 : t.depthB1) / (step_ * side) % 2 ? 1 : 2;
        }
        if (IS_RESIDENT) slots = least(side, MOST_SLOTS), side = 1;
        side_ = outer_ % UNIT == 0 || !may_have_k_as_rows() ? side : 1;  // a tile must start at a block
        take_room(at, room, slots, aligned(outer_ * side_, UNIT) * aligned(k_ * step_, UNIT));
    }
    void take_room(Site at, Room& room, int32_t slots, int32_t size)
    {
        if (!NEEDS_L1) return;
        l1_ = room.take<T, isA ? TPosition::A1 : TPosition::B1>(at, bytes_of<T>(slots * size));
        if (IS_SPARSE) index_ = room.take<uint8_t, TPosition::B1>(at, slots * size / 4);
        slotSize_ = size, slots_.init(l1_.GetPhyAddr(), slots);
    }
    bool has_room(int32_t slots, int32_t size) const
    {
        return !NEEDS_L1 || (slots <= slots_.count() && size <= slotSize_);
    }

    // Makes sure that L1 has the tile that starts at `outer` and `k`.
    void fetch(Site at, Request<Form>& r, int32_t outer, int32_t k)
    {
        const Source<T>& source = r.template source<isA>();
        const Extent size = r.template extent<isA>();
        if (IS_SPARSE) k /= 2;
        aim(source, size, outer, k);
        if (IS_SCALAR) return;
        if (source.isInL1) {
            // With a constant tiling, MDL takes the sizes in L1 from SetOrgShape.
            const bool isOfWhole = Form::IS_IN_STEPS && Form::CFG.singleCoreM > 0 && Form::CFG.basicM > 0;
            const Part whole = isOfWhole ? Part{0, 0, int32_t(size.wholeOuter), int32_t(size.wholeK)}
                                         : Part{0, 0, size.outer, size.k};
            return look_into(source.inL1, whole, outer, k);
        }
        const Origin origin{IS_SHARED ? uintptr_t(source.global.GetPhyAddr()) : source.serial, size.outer,
                            size.k};
        if (!(origin == origin_)) slots_.forget(), origin_ = origin;
        const Part part = part_at(size, outer, k);
        const int64_t number = number_of(part);
        if (Form::IS_IN_STEPS && !IS_RESIDENT && number != lastNumber_) slots_.forget(lastNumber_);
        const int32_t slot = slots_.use(at, lastNumber_ = number, [&](int32_t into) { fill(at, r, into, part); });
        look_into(l1_[slot * slotSize_], part, outer, k);
    }
    // Starts the copy of the part that follows along the outer axis.
    void preload(Site at, Request<Form>& r, int32_t outer)
    {
        const Extent size = r.template extent<isA>();
        const int32_t next = part_at(size, outer, 0).outer + outer_ * side_;
        if (!NEEDS_L1 || next >= size.outer) return;
        const Part part = part_at(size, next, 0);
        slots_.bring_early(at, number_of(part), [&](int32_t into) { fill(at, r, into, part); });
    }
    // The kernel's own module has put the tile there.
    void take_tile(const LocalTensor<T>& tile, Request<Form>& r, int32_t outer, int32_t k)
    {
        aim(r.template source<isA>(), r.template extent<isA>(), outer, k);
        look_into(tile, {outer, k, across_, along_}, outer, k);
    }
    // Whole matrices of a batch, which `fill` copies to the tensor that it is given.
    template <typename Fill>
    LocalTensor<T> fetch_matrices(Site at, int64_t first, const Fill& fill)
    {
        return l1_[slotSize_ * slots_.use(at, first, [&](int32_t into) { fill(l1_[into * slotSize_]); })];
    }

    // The tile that was fetched last, into this half of L0.
    LocalTensor<T> load(Site at, const Request<Form>& r, int32_t half)
    {
        slots_.await_copy(at);
        const LocalTensor<T> to = l0_[half * L0_BYTES / 2].template ReinterpretCast<T>();
        if constexpr (IS_SCALAR) {
            Fill(to, InitConstValueParams<T>(1, parts(along_, 16 * C0), 0, r.scalarOfA), at);
        } else if constexpr (Layout::IS_ONE_ROW) {
            LoadData(to, tile_[first_], LoadData2DParams(0, parts(along_, 16 * C0), 1, 0, 0, false, 0), at);
        } else if (!isA && !kIsRows_) {
            load_fractals(at, to);
        } else if (C0 > 16 && kIsRows_) {
            load_squares(at, to);
        } else {
            load_as_image(at, to);
        }
        return to;
    }

    void drain(Site at) { slots_.drain(at); }
    void forget() { slots_.forget(), origin_ = {}; }
    int32_t step() const { return step_; }
    bool is_turned() const { return kIsRows_; }
    int32_t bytes_in_l0() const
    {
        return bytes_of<T>(aligned(across_, kIsRows_ ? UNIT : 16) * aligned(along_, kIsRows_ ? UNIT : C0));
    }

private:
    struct Origin {
        uintptr_t data = 0;
        int32_t outer = 0, k = 0;
        bool operator==(const Origin& other) const
        {
            return data == other.data && outer == other.outer && k == other.k;
        }
    };

    static constexpr bool may_have_k_as_rows() { return !isA || Type::isTrans; }

    Part part_at(const Extent& size, int32_t outer, int32_t k) const
    {
        const int32_t wide = outer_ * side_, span = k_ * step_;
        outer -= outer % wide, k -= k % span;
        return {outer, k, least(wide, size.outer - outer), least(span, size.k - k)};
    }
    static int64_t number_of(const Part& part) { return int64_t{part.outer} << 32 | part.k; }
    void fill(Site at, Request<Form>& r, int32_t slot, const Part& part)
    {
        Layout::bring(at, l1_[slot * slotSize_], r, part);
        if constexpr (IS_SPARSE) Layout::copy_index(at, index_[slot * slotSize_ / 4], r, part);
    }

    void aim(const Source<T>& source, const Extent& size, int32_t outer, int32_t k)
    {
        kIsRows_ = Layout::k_is_rows(source);
        across_ = least(outer_, size.outer - outer), along_ = least(k_, size.k - k);
    }
    void look_into(const LocalTensor<T>& held, const Part& part, int32_t outer, int32_t k)
    {
        pitch_ = Layout::pitch(kIsRows_, part.across, part.deep), deep_ = part.deep, first_ = k - part.k;
        tile_ = held[(outer - part.outer) * (kIsRows_ ? pitch_ : C0)];
    }

    // A transposed B has the fractals that L0B wants.
    void load_fractals(Site at, const LocalTensor<T>& to)
    {
        const int32_t tall = parts(across_, 16), columns = parts(along_, C0);
        const int32_t atOnce = pitch_ == 16 * tall ? columns : 1;
        for (int32_t done = 0; done < columns; done += atOnce) {
            const LocalTensor<T> from = tile_[(first_ + done * C0) * pitch_], into = to[done * tall * 16 * C0];
            const LoadData2DParams shape(0, atOnce * tall, 1, 0, 0, false, 0);
            if constexpr (IS_SPARSE) {
                LoadDataWithSparse(into, from, index_[(from.GetPhyAddr() - l1_.GetPhyAddr()) / 4], shape, at);
            } else {
                LoadData(into, from, shape, at);
            }
        }
    }
    void load_squares(Site at, const LocalTensor<T>& to)
    {
        const int32_t down = parts(along_, C0), wide = parts(across_, C0), step = pitch_ / C0;
        for (int32_t strip = 0; strip < (isA ? wide : down); ++strip) {
            const auto shape = isA ? LoadData2dTransposeParams(strip * step + first_ / C0, down, 1, 0, down - 1)
                                   : LoadData2dTransposeParams(first_ / C0 + strip, wide, step, C0 / 16 - 1, 0);
            LoadDataWithTranspose(to[strip * (isA ? down : wide) * C0 * C0], tile_, shape, at);
        }
    }
    void load_as_image(Site at, const LocalTensor<T>& to)
    {
        using Whole = typename Layout::Whole;
        LoadData3DParamsV2<Whole> image;
        image.l1H = 1, image.l1W = pitch_, image.enTranspose = isA && kIsRows_;
        image.channelSize = Layout::wholes(aligned(kIsRows_ ? across_ : deep_, kIsRows_ ? 16 : C0));
        image.mExtension = kIsRows_ ? along_ : aligned(across_, 16);
        image.kExtension = kIsRows_ ? image.channelSize : Layout::wholes(aligned(along_, C0));
        (kIsRows_ ? image.mStartPt : image.kStartPt) = Layout::wholes(first_);
        LoadData(to.template ReinterpretCast<Whole>(), tile_.template ReinterpretCast<Whole>(), image, at);
    }

    LocalTensor<T> l1_, tile_;
    LocalTensor<uint8_t> l0_, index_;
    Slots slots_;
    Origin origin_;
    int64_t lastNumber_ = -1;
    // A tile has `outer_` by `k_` elements, and a part has `side_` by `step_` tiles.
    int32_t outer_ = 0, k_ = 0, side_ = 1, step_ = 1, slotSize_ = 0;
    // Of the part in `tile_`: its rows in L1 and its size along K; then where the tile starts, and its sizes.
    int32_t pitch_ = 0, deep_ = 0, first_ = 0, across_ = 0, along_ = 0;
    bool kIsRows_ = false;
};

}  // namespace aicprof::matmul

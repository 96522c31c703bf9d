// How A and B come from global memory into L1, and which parts of them stay there.
#pragma once

#include "../basic/copies.h"
#include "buffers.h"
#include "request.h"

namespace aicprof::matmul {

// A rectangle of an operand: `across` elements from `outer` on, by `deep` from `k` on.
struct Part {
    int32_t outer, k, across, deep;
};

// How a part of A or B lies in L1, in NZ, and the copies that put it there.
template <typename Form, bool isA>
struct InL1 {
    using Type = typename Form::template Input<isA>;
    using T = typename Type::T;
    using Whole = std::conditional_t<Form::C0 == 64, int8_t, T>;  // int4 is copied in pairs
    static constexpr int32_t C0 = Form::C0;
    static constexpr bool IS_ONE_ROW = isA && Form::IS_ONE_ROW;

    static int64_t wholes(int64_t elements) { return C0 == 64 ? (elements + 1) / 2 : elements; }
    static bool k_is_rows(const Source<T>& source) { return source.isTransposed == isA; }
    // The rows that each column of blocks takes.
    static int32_t pitch(bool kIsRows, int32_t across, int32_t deep)
    {
        return IS_ONE_ROW ? 1 : kIsRows ? aligned(deep, Form::UNIT) : aligned(across, 16);
    }
    static int32_t size(bool kIsRows, int32_t across, int32_t deep)
    {
        return pitch(kIsRows, across, deep) * aligned(kIsRows ? across : deep, C0);
    }

    // By the kernel's callback, if it has one.
    static void bring(Site at, const LocalTensor<T>& to, Request<Form>& r, const Part& part)
    {
        const Source<T>& source = r.template source<isA>();
        if constexpr (isA && IS_GIVEN<Form::Callbacks::CopyA1Ptr>) {
            Form::Callbacks::CopyA1Ptr(to.template ReinterpretCast<int8_t>(), source.global.GetPhyAddr(),
                                       part.outer / r.t.baseM, part.k / r.t.baseK, part.across, part.deep,
                                       r.userInfo, r.userData);
        } else if constexpr (!isA && IS_GIVEN<Form::Callbacks::CopyB1Ptr>) {
            Form::Callbacks::CopyB1Ptr(to.template ReinterpretCast<int8_t>(), source.global.GetPhyAddr(),
                                       part.k / r.t.baseK, part.outer / r.t.baseN, part.deep, part.across,
                                       r.userInfo, r.userData);
        } else {
            copy(at, to, source.global, k_is_rows(source), r.template extent<isA>(), part);
        }
    }

    static void copy(Site at, const LocalTensor<T>& tensor, const GlobalTensor<T>& matrix, bool kIsRows,
                     const Extent& whole, const Part& part)
    {
        const int64_t row = kIsRows ? part.k : part.outer, column = kIsRows ? part.outer : part.k;
        const int32_t rows = kIsRows ? part.deep : part.across, columns = kIsRows ? part.across : part.deep;
        const int32_t tall = pitch(kIsRows, part.across, part.deep);
        const LocalTensor<Whole> to = tensor.template ReinterpretCast<Whole>();
        auto from = [&](int64_t offset) {
            auto rest = in_gm(reinterpret_cast<Whole*>(matrix.GetPhyAddr(offset)));
            return rest.cacheMode_ = matrix.cacheMode_, rest;
        };
        if (Type::format == CubeFormat::NZ) {
            const int64_t height = aligned(kIsRows ? whole.wholeK : whole.wholeOuter, 16);
            const int32_t taken = aligned(rows, 16), wide = parts(columns, C0);
            const int32_t atOnce = height - taken <= MOST_STRIDE ? wide : 1;
            for (int32_t done = 0; done < wide; done += atOnce)
                DataCopy(to[wholes(done * tall * C0)], from((column + done * C0) * height + row * C0),
                         DataCopyParams(atOnce, taken, atOnce > 1 ? height - taken : 0, tall - taken), at);
            return;
        }
        const int64_t stride = kIsRows ? whole.wholeOuter : whole.wholeK;
        const int32_t atOnce = wholes(stride) <= MOST_STRIDE ? rows : 1;
        if (atOnce < rows && !Form::CFG.intrinsicsCheck)
            call(at, "Hazard", "invalid-argument",
                 AICPROF_TEXT("A or B has rows of more than 65,535 elements, and Matmul has no "
                              "intrinsicsCheck. On the chip, the stride of its copies wraps round."),
                 AICPROF_TEXT("Set intrinsicsCheck in the MatmulConfig."), "TCubeTiling");
        for (int32_t done = 0; done < rows; done += atOnce) {
            const Nd2NzParams shape(1, atOnce, wholes(columns), 0, wholes(atOnce > 1 ? stride : columns), tall,
                                    1, 0);
            DataCopy(to[wholes(done * C0)], from((row + done) * stride + column), shape, at);
        }
    }

    // The index of a sparse B has 2 bits for each element, so a block of B has 8 B of it.
    static void copy_index(Site at, const LocalTensor<uint8_t>& to, const Request<Form>& r, const Part& part)
    {
        const int64_t height = aligned(r.t.N, 16), taken = aligned(part.across, 16);
        DataCopy(to, r.sparseIndex[part.k / 4 * height + part.outer * 8],
                 DataCopyParams(parts(part.deep, C0), taken / 4, (height - taken) / 4, 0), at);
    }

    static constexpr int64_t MOST_STRIDE = 65535;
};

// The buffers of one operand in L1. Each holds a part that is known by a number, and they are filled in turn.
class Slots {
public:
    void init(uint32_t address, int32_t count)
    {
        filled_.first = freed_.first = address, count_ = count, next_ = 0, forget();
    }
    void forget()
    {
        for (int32_t slot = 0; slot < count_; ++slot) held_[slot] = NOTHING;
    }
    void forget(int64_t part)
    {
        if (const int32_t slot = find(part); slot >= 0) held_[slot] = NOTHING;
    }
    int32_t count() const { return count_; }

    // Returns the slot that has this part, which is the one in use from now on. `fill` copies it into a slot.
    template <typename Fill>
    int32_t use(Site at, int64_t part, const Fill& fill)
    {
        int32_t slot = find(part);
        if (slot != inUse_) leave(at);
        if (slot < 0) slot = bring(at, part, fill);
        freed_.wait(at, slot);
        return inUse_ = slot;
    }
    template <typename Fill>
    void bring_early(Site at, int64_t part, const Fill& fill)
    {
        if (count_ > 1 && find(part) < 0 && next_ != inUse_) bring(at, part, fill);
    }
    void await_copy(Site at)
    {
        if (inUse_ >= 0) filled_.wait(at, inUse_);
    }
    // Waits until L1 has been written and read, as another object may use it next.
    void drain(Site at)
    {
        filled_.wait_for_all(at), leave(at), freed_.wait_for_all(at);
    }

private:
    static constexpr int64_t NOTHING = -1;

    int32_t find(int64_t part) const
    {
        for (int32_t slot = 0; slot < count_; ++slot)
            if (held_[slot] == part) return slot;
        return -1;
    }
    void leave(Site at)
    {
        if (inUse_ >= 0) freed_.set(at, inUse_);
        inUse_ = -1;
    }
    template <typename Fill>
    int32_t bring(Site at, int64_t part, const Fill& fill)
    {
        const int32_t slot = next_;
        next_ = (next_ + 1) % count_, held_[slot] = part;
        if (filled_.pending >> slot & 1) filled_.wait(at, slot), freed_.set(at, slot);  // it was never read
        freed_.wait(at, slot), fill(slot), filled_.set(at, slot);
        return slot;
    }

    Flags<HardEvent::MTE2_MTE1> filled_;
    Flags<HardEvent::MTE1_MTE2> freed_;
    int64_t held_[MOST_SLOTS] = {};
    int32_t count_ = 0, next_ = 0, inUse_ = -1;
};

}  // namespace aicprof::matmul

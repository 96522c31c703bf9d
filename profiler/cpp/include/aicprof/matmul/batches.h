// Where the matrices of a batch lie. A layout has B sequences, each of S rows of N times G heads of D elements.
#pragma once

#include "fetching.h"

namespace aicprof::matmul {

// The arguments of IterateBatch. A stride of 0 leaves the distance between matrices to the layout.
struct Batch {
    int32_t count() const { return most(ofA, ofB); }
    int32_t ofA = 0, ofB = 0;
    int64_t strideA = 0, strideB = 0;
};

struct Axes {
    static Axes of_a(LayoutMode mode, const TCubeTiling& t)
    {
        return {mode, t.ALayoutInfoB, t.ALayoutInfoS, t.ALayoutInfoN, t.ALayoutInfoG, t.ALayoutInfoD};
    }
    static Axes of_b(LayoutMode mode, const TCubeTiling& t)
    {
        return {mode, t.BLayoutInfoB, t.BLayoutInfoS, t.BLayoutInfoN, t.BLayoutInfoG, t.BLayoutInfoD};
    }

    // Whether the rows of the matrices lie between each other.
    bool is_woven() const { return mode == LayoutMode::BSNGD || mode == LayoutMode::SBNGD; }
    int64_t pitch() const { return (mode == LayoutMode::SBNGD ? b : 1) * n * g * d; }
    // `step` leads from one matrix to the next, but for the first head of a sequence in BSNGD.
    int64_t start(int64_t index, int64_t step) const
    {
        if (mode != LayoutMode::BSNGD) return index * step;
        return index / (n * g) * s * pitch() + index % (n * g) * step;
    }
    // Where IterateNBatch starts a batch.
    int64_t start(int64_t index) const { return start(index, is_woven() ? d : s * d); }

    LayoutMode mode;
    int64_t b, s, n, g, d;
};

// The matrices of A, or those of B.
template <typename Form, bool isA>
class Matrices {
    using Layout = InL1<Form, isA>;

public:
    Matrices(Request<Form>& r, const Batch& batch)
        : all(r.template source<isA>()),
          extent(r.template extent<isA>()),
          own_(isA ? Axes::of_a(Form::A::layout, r.t) : Axes::of_b(Form::B::layout, r.t)),
          other_(isA ? Axes::of_b(Form::B::layout, r.t) : Axes::of_a(Form::A::layout, r.t)),
          count_(isA ? batch.ofA : batch.ofB),
          products_(batch.count())
    {
        const bool kIsRows = Layout::k_is_rows(all);
        const int64_t height = kIsRows ? extent.k : extent.outer, width = kIsRows ? extent.outer : extent.k;
        const bool isPadded = Layout::Type::format == CubeFormat::NZ || PhyPosIsUB(Layout::Type::pos);
        const int64_t wide = isPadded ? aligned(width, Form::C0) : width;
        step_ = own_.is_woven() ? wide : (isPadded ? aligned(height, 16) : height) * wide;
        if (const int64_t given = isA ? batch.strideA : batch.strideB) step_ = given;
        extent.wholeOuter = extent.outer, extent.wholeK = extent.k;
        if (own_.is_woven()) (kIsRows ? extent.wholeOuter : extent.wholeK) = own_.pitch();
        sizeInL1 = Layout::size(kIsRows, extent.outer, extent.k);
    }

    // Which matrix the product with this index takes. An axis of length 1 is repeated.
    int32_t taken_by(int32_t product) const
    {
        if (own_.mode != LayoutMode::NORMAL) {
            if (own_.g == 1 && other_.g > 1) return product / other_.g;
            if (own_.n == 1 && other_.n > 1) return product / (other_.n * other_.g) * other_.g + product % other_.g;
            if (own_.b == 1 && other_.b > 1) return product % (other_.n * other_.g);
        }
        return int64_t{product} * count_ / products_;
    }
    Placed<typename Layout::T> operator[](int32_t index) const
    {
        return all[all.isInL1 ? int64_t{index} * sizeInL1 : own_.start(index, step_)];
    }

    struct Span {
        int32_t first, count;
    };
    // Those that `products` products take, from the one with the index `first` on.
    Span span(int32_t first, int32_t products) const
    {
        int32_t low = taken_by(first), high = low;
        for (int32_t product = first; product < least(first + products, products_); ++product)
            low = least(low, taken_by(product)), high = most(high, taken_by(product));
        return {low, high - low + 1};
    }

    struct Need {
        int64_t bytes() const { return bytes_of<typename Layout::T>(int64_t{slots} * size); }
        int32_t slots, size;
    };
    // The buffers in L1, if the products go in groups of this many. Loads read a last column of 16 elements.
    Need need(int32_t group) const
    {
        if (all.isInL1) return {0, 0};
        int32_t matrices = 0;
        for (int32_t first = 0; first < products_; first += group) matrices = most(matrices, span(first, group).count);
        const int32_t last = aligned(extent.outer, Form::UNIT) * aligned(extent.k, Form::UNIT);
        return {matrices < span(0, products_).count ? 2 : 1, (matrices - 1) * sizeInL1 + last};
    }
    int64_t bytes_of_all() const { return all.isInL1 ? 0 : bytes_of<typename Layout::T>(int64_t{count_} * sizeInL1); }
    // Whether each tile of a whole matrix in L1 starts at a block.
    bool has_whole_blocks(int32_t base) const
    {
        return !Layout::k_is_rows(all) || extent.outer <= base || base % Form::C0 == 0;
    }

    const Source<typename Layout::T> all;
    Extent extent;
    int32_t sizeInL1;

private:
    Axes own_, other_;
    int32_t count_, products_;
    int64_t step_;
};

// The matrices of C. Where A or B has several groups and C has one, the products of a head are added up.
template <typename Form>
struct Results {
    Results(const Request<Form>& r, bool isPacked)
        : axes{Form::C::layout,  r.t.CLayoutInfoB, r.t.CLayoutInfoS1,
               r.t.CLayoutInfoN, r.t.CLayoutInfoG, padded(r.t.CLayoutInfoS2)}
    {
        const bool addsUp = Form::A::layout != LayoutMode::NORMAL && axes.g == 1;
        summed = addsUp ? most(most(r.t.ALayoutInfoG, r.t.BLayoutInfoG), 1) : 1;
        if (isPacked) axes.mode = LayoutMode::NORMAL;
        // The tiling's sizes count here, and not those of SetTail.
        const int32_t n = r.t.singleCoreN;
        const int64_t wide = Form::C::format == CubeFormat::NZ ? aligned(n, 16) : padded(n);
        step = axes.is_woven() ? wide : r.t.singleCoreM * wide;
        pitch = axes.is_woven() ? axes.pitch() : isPacked ? r.single.n : r.columnsOfC;
    }
    static int32_t padded(int32_t columns)
    {
        return Form::C::format == CubeFormat::ND_ALIGN ? aligned(columns, 32 / sizeof(typename Form::Out)) : columns;
    }
    int64_t start(int32_t product) const { return axes.start(product / summed, step); }

    Axes axes;
    int32_t summed;
    int64_t step, pitch;
};

}  // namespace aicprof::matmul

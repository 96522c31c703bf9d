// How a tile of C leaves L0C: by Fixpipe, or by the kernel's callback.
#pragma once

#include "../basic/copies.h"
#include "../basic/cube.h"
#include "buffers.h"
#include "request.h"

namespace aicprof::matmul {

// Where C goes. With `isPacked` a tile goes to the start, and else to its place in the whole of C.
template <typename T>
struct Target {
    Target operator[](uint64_t index) const { return {place[index], atomic, isPacked}; }
    Placed<T> place;
    uint8_t atomic = 0;
    bool isPacked = false;
};

template <typename Form>
class Writer {
    using Out = typename Form::Out;
    using Sum = typename Form::Sum;
    static constexpr MatmulConfig CFG = Form::CFG;
    static constexpr bool IS_NZ = Form::C::format == CubeFormat::NZ;
    static constexpr int32_t WIDTH = CFG.isEnableChannelSplit ? 8 : sizeof(Out) == 1 ? 32 : 16;  // in NZ

public:
    void write(Site at, Room& room, const Request<Form>& r, const Tile& tile, const LocalTensor<Sum>& c,
               const Target<Out>& to, uint8_t unitFlag)
    {
        const int64_t height = to.isPacked                ? aligned(tile.rows, 16)
                               : CFG.isEnableChannelSplit ? aligned(r.t.M, 16)
                                                          : r.t.M;
        const int64_t pitch = pitch_of(to.isPacked ? tile.columns : r.columnsOfC, to.isPacked);
        const int64_t start = IS_NZ ? tile.column * height + tile.row * WIDTH : tile.row * pitch + tile.column;
        const Placed<Out> place = to.place[to.isPacked ? 0 : start];
        FixpipeParamsV220 shape(columns_of(tile), tile.rows,
                                aligned(tile.rows, 16), IS_NZ ? height * WIDTH * sizeof(Out) / 32 : pitch, false,
                                quantisation(r.hasScales), r.scale);
        shape.isChannelSplit = CFG.isEnableChannelSplit, shape.unitFlag = unitFlag;

        const bool byColumn = Form::IS_QUANTISED && r.hasScales, fetches = byColumn && !r.scales.isInL1;
        const Placed<uint64_t> own = r.scales[byColumn ? tile.column : 0];
        const auto scales = fetches ? scales_.fetch(at, room, own.global, tile.columns, r.t.baseN) : own.inL1;
        if (to.atomic == 1) SetAtomicAdd<Out>(at);
        if (to.atomic == 2) SetAtomicMax<Out>(at);
        if (to.atomic == 3) SetAtomicMin<Out>(at);
        if (place.isInL1) {
            fix(at, place.inL1, c, shape, byColumn, scales);
        } else if constexpr (IS_GIVEN<Form::Callbacks::DataCopyOutPtr>) {
            call_back(r, tile, c, place.global, shape, scales);
        } else {
            fix(at, place.global, c, shape, byColumn, scales);
        }
        if (to.atomic) SetAtomicNone(at);
        if (fetches) scales_.release(at);
    }
    void drain(Site at) { scales_.drain(at); }

    static int32_t columns_of(const Tile& tile) { return IS_NZ ? aligned(tile.columns, WIDTH) : tile.columns; }

private:
    // A packed tile has padded rows only in UB.
    static int64_t pitch_of(int32_t columns, bool isPacked)
    {
        const bool isPadded = Form::C::format == CubeFormat::ND_ALIGN && (!isPacked || PhyPosIsUB(Form::C::pos));
        return isPadded ? aligned(columns, 32 / sizeof(Out)) : columns;
    }

    static QuantMode_t quantisation(bool byColumn)
    {
        if (std::is_same_v<Out, Sum>) return NoQuant;
        if (std::is_same_v<Sum, int32_t>)
            return sizeof(Out) == 1 ? byColumn ? VREQ8 : REQ8 : byColumn ? VDEQF16 : DEQF16;
        if (sizeof(Out) == 1) return byColumn ? VQF322B8_PRE : QF322B8_PRE;
        return std::is_same_v<Out, half> ? F322F16 : F322BF16;
    }

    template <typename Tensor>
    static void fix(Site at, const Tensor& to, const LocalTensor<Sum>& c, const FixpipeParamsV220& shape,
                    bool byColumn, const LocalTensor<uint64_t>& scales)
    {
        if (byColumn) {
            call(at, "Fixpipe", to, c, Fixing{shape, IS_NZ}, scales);
        } else {
            call(at, "Fixpipe", to, c, Fixing{shape, IS_NZ});
        }
    }

    static void call_back(const Request<Form>& r, const Tile& tile, const LocalTensor<Sum>& c,
                          const GlobalTensor<Out>& to, const FixpipeParamsV220& shape,
                          const LocalTensor<uint64_t>& scales)
    {
        DataCopyOutParams told;
        told.cBurstNum = parts(tile.columns, 16), told.burstLen = tile.rows * 16 * sizeof(Sum) / 32;
        told.dstStride = shape.dstStride, told.oriNSize = IS_NZ ? 0 : tile.columns;
        told.enUnitFlag = shape.unitFlag != 0, told.curM = tile.row / r.t.baseM, told.curN = tile.column / r.t.baseN;
        if (Form::IS_QUANTISED) {
            told.quantMode = shape.quantPre, told.quantScalar = r.scale;
            told.cbufWorkspaceAddr = scales.GetPhyAddr();
        }
        Form::Callbacks::DataCopyOutPtr(to.GetPhyAddr(), c.template ReinterpretCast<int8_t>(), &told, r.userInfo,
                                        r.userData);
    }

    RowBuffer<HardEvent::MTE2_FIX, HardEvent::FIX_MTE2> scales_;
};

}  // namespace aicprof::matmul

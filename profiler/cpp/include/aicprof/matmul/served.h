// Matmul in a mixed kernel, as a Vector core calls it: it asks, and the Cube core of its block does the work.
#pragma once

#include "on_cube.h"
#include "server.h"
#include "staging.h"

namespace AscendC {

// A call that gives no result yet travels with the next one that does. Each answer has a number, its ticket.
// With enableMixDualMaster nothing is asked: both kinds of core run the kernel, and meet at each IterateAll.
template <AICPROF_MATMUL_PARAMETERS>
class MatmulClient : public aicprof::matmul::Settings<aicprof::matmul::FormOf<AICPROF_MATMUL_ARGUMENTS>> {
    using Form = aicprof::matmul::FormOf<AICPROF_MATMUL_ARGUMENTS>;
    using Settings = aicprof::matmul::Settings<Form>;
    using Out = typename C::T;
    using Site = aicprof::Site;
    using Within = aicprof::matmul::Within;
    using Action = aicprof::matmul::Action;
    using Order = aicprof::matmul::Order<Form>;
    using Target = aicprof::matmul::Target<Out>;
    using Results = aicprof::matmul::Results<Form>;
    using Settings::request_, Settings::unsent_, Settings::lost_;
    static constexpr MatmulConfig CFG = Form::CFG;

public:
    using Settings::SetTensorA, Settings::SetTensorB, Settings::SetBias;

    // For REGIST_MATMUL_OBJ.
    static constexpr bool IS_DUAL_MASTER = CFG.enableMixDualMaster, SHARES_BOTH = Form::SHARES_BOTH;
    aicprof::matmul::Service<Form>* service() { return &service_; }
    void enrol(Site at, int32_t number, const TCubeTiling* tiling, TPipe* pipe)
    {
        using aicprof::matmul::stop;
        stop(at, Form::IS_SPARSE || Form::IS_N_BUFFER || (Form::IS_OUTER_PRODUCT && !Form::IS_BATCH) || PhyPosIsL0C(C::pos),
             AICPROF_TEXT("a sparse B, NBuffer33MatmulPolicy, OUTER_PRODUCT and C in CO1 need ASCENDC_CUBE_ONLY"));
        stop(at, IS_DUAL_MASTER && !SHARES_BOTH && aicprof::call(at, "VectorsInABlock") > 1,
             AICPROF_TEXT("with two Vector cores to a Cube core, enableMixDualMaster needs IBSHARE on both A and B"));
        number_ = number;
        if (!IS_DUAL_MASTER) aicprof::call(at, "MatmulObject");
        if (!IS_DUAL_MASTER && !tiling)  // it is enough that the Cube core has one
            tiling = reinterpret_cast<const TCubeTiling*>(aicprof::call(at, "TilingOfCubeCore", number));
        if (tiling || Form::IS_CONSTANT) take_tiling(at, tiling, pipe);
    }

    void Init(const TCubeTiling* tiling, TPipe* pipe = nullptr, AICPROF_AT)
    {
        aicprof::matmul::forbid(at, !CFG.enableInit,
                                AICPROF_TEXT("The MatmulConfig turns this call off, so the Cube core ignores it."),
                                AICPROF_TEXT("Change the MatmulConfig."), "MatmulConfig");
        take_tiling(at, tiling, pipe), this->travel_alone();
    }
    uint8_t GetSubBlockIdx() const { return AscendC::GetSubBlockIdx(); }

    void SetTensorA(const LocalTensor<typename A::T>& tensor, bool transposed = false, AICPROF_AT)
    {
        this->set_a(reachable(at, tensor, stageOfA_), transposed);
    }
    void SetTensorB(const LocalTensor<typename B::T>& tensor, bool transposed = false, AICPROF_AT)
    {
        this->set_b(reachable(at, tensor, stageOfB_), transposed);
    }
    void SetBias(const LocalTensor<typename Bias::T>& tensor, AICPROF_AT)
    {
        this->set_bias(reachable(at, tensor, stageOfBias_));
    }
    template <typename T>
    void SetWorkspace(const GlobalTensor<T>& room)
    {
        workspace_ = aicprof::in_gm(reinterpret_cast<Out*>(room.GetPhyAddr()));
    }
    template <typename T>
    void SetWorkspace(const T* room, int32_t /* its size is only checked in a debug build */)
    {
        SetWorkspace(aicprof::in_gm(const_cast<T*>(room)));
    }

    // Without `sync`, the Cube core puts every tile into the workspace, and GetTensorC takes them from there.
    template <bool sync = true>
    bool Iterate(bool adds = false, AICPROF_AT)
    {
        if (!asks(at, ITERATE_MODE_NORMAL)) return false;
        if (request_.is_at_start()) check_settings(at);
        if (!sync && request_.is_at_start()) ask_for_each_tile(at, adds);
        if (!aicprof::matmul::advance_once(at, request_)) return false;
        if (sync) add(at, Action::ONE_TILE).adds = adds;
        return isAhead_ = !sync, waitedLast_ = sync, true;
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false, AICPROF_AT)
    {
        if (asks(at)) ask_for_tile(at, {to, atomic, isPacked}, sync);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Out>& to, const LocalTensor<Out>& also, uint8_t atomic = 0,
                    bool isPacked = false, AICPROF_AT)
    {
        if (asks(at)) ask_for_tile(at, {to, atomic, isPacked}, sync), copy_in(at, also, to, whole(also));
    }
    template <bool sync = true>
    GlobalTensor<Out> GetTensorC(uint8_t atomic = 0, bool /* tiles there are always packed */ = false, AICPROF_AT)
    {
        if (!asks(at)) return {};
        aicprof::matmul::stop(at, !isAhead_ || atomic, AICPROF_TEXT("this form of GetTensorC follows Iterate<false>"));
        const int32_t size = request_.t.baseM * request_.t.baseN;
        GlobalTensor<Out> tile = workspace_[next_result(at) * size];
        return tile.SetGlobalBuffer(tile.GetPhyAddr(), size), tile;
    }
    // With `pads`, it takes `height` rows of `width` elements. The gaps are in bytes, and in blocks of UB.
    template <bool sync = true, bool pads = false>
    void GetTensorC(const LocalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false, uint32_t height = 0,
                    uint32_t width = 0, uint32_t gap = 0, uint32_t gapInUb = 0, AICPROF_AT)
    {
        if (!asks(at)) return;
        const bool wasAhead = isAhead_;
        const Target target = wasAhead ? Target{GetTensorC(atomic, true, at), 0, true} : into(at, to, atomic, isPacked);
        if (!wasAhead) ask_for_tile(at, target, true);
        if (target.place.isInL1) return;
        const int64_t padded = Results::padded(width);
        const Rows given{height, width, padded + gap / int64_t{sizeof(Out)}, padded + gapInUb * BLOCK};
        copy_in(at, to, target.place.global, pads ? given : wasAhead ? tile_for(to) : rows_for(to, isPacked));
    }
    void AsyncGetTensorC(const LocalTensor<Out>& to, AICPROF_AT)
    {
        if (!asks(at)) return;
        const GlobalTensor<Out> tile = GetTensorC(0, true, at);
        const Within within(at);
        aicprof::matmul::copy_into_ub(at, to, tile, tile_for(to));
    }
    void WaitGetTensorC(AICPROF_AT)
    {
        if (!asks(at)) return;
        const Within within(at);
        aicprof::matmul::hand_over(at, HardEvent::MTE2_V);
    }

    template <bool sync = true>
    void IterateAll(const GlobalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false,
                    bool isAwaited = false, bool isFake = false, AICPROF_AT)
    {
        if constexpr (IS_DUAL_MASTER) {
            meet(at, {to, atomic, false}, sync, isAwaited);
        } else if (asks(at, ITERATE_MODE_ALL)) {
            aicprof::matmul::discourage(at, isFake && !A::ibShare && !B::ibShare,
                                        AICPROF_TEXT("Without IBSHARE, fakeMsg has no effect: the product is computed."),
                                        AICPROF_TEXT("Do not call IterateAll on this core."), "IterateAll");
            if (isFake && (A::ibShare || B::ibShare)) {
                add(at, Action::FAKE), send(at, 1), conclude(at, sync, true), unsent_ = lost_ = 0;
            } else {
                ask_for_all(at, {to, atomic, isPacked}), conclude(at, sync, isAwaited);
            }
        }
    }
    template <bool sync = true>
    void IterateAll(const LocalTensor<Out>& to, uint8_t atomic = 0, AICPROF_AT)
    {
        if (!asks(at, ITERATE_MODE_ALL)) return;
        const Target target = into(at, to, atomic, false, sync);
        ask_for_all(at, target), conclude(at, true, false);
        if (!target.place.isInL1) copy_in(at, to, target.place.global, rows_for(to, false));
    }
    void WaitIterateAll(AICPROF_AT)
    {
        if (aicprof::call(at, "IsCube")) return;
        aicprof::matmul::stop(at, unwaitedStart_ == unwaitedEnd_,
                              AICPROF_TEXT("this waits for a product that was not asked for with waitIterateAll "
                                           "or waitIterateBatch set to true, and hangs on the chip"));
        wait(at, unwaited_[unwaitedStart_++ % MOST_UNWAITED]);
    }

    // The stride of C is reserved.
    template <bool sync = true, bool isAwaited = false>
    void IterateBatch(const GlobalTensor<Out>& to, uint32_t ofA, uint32_t ofB, bool isPacked, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t /* strideC */ = 0, bool adds = false, uint8_t atomic = 0,
                      AICPROF_AT)
    {
        if (!asks(at, ITERATE_MODE_BATCH)) return;
        check_settings(at), ask_for_batch(at, {int32_t(ofA), int32_t(ofB), strideA, strideB}, {to, atomic, isPacked}, adds);
        send(at, 1), conclude(at, sync, isAwaited);
    }
    template <bool sync = true>
    void IterateBatch(const LocalTensor<Out>& to, uint32_t ofA, uint32_t ofB, bool isPacked, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t /* strideC */ = 0, bool adds = false, uint8_t atomic = 0,
                      AICPROF_AT)
    {
        if (!asks(at, ITERATE_MODE_BATCH)) return;
        const Target target = into(at, to, atomic, isPacked, sync);
        check_settings(at), ask_for_batch(at, {int32_t(ofA), int32_t(ofB), strideA, strideB}, target, adds);
        send(at, 1), conclude(at, true, false);
        if (!target.place.isInL1) copy_in(at, to, target.place.global, batch_for(to, max(ofA, ofB), isPacked));
    }
    void WaitIterateBatch(AICPROF_AT) { WaitIterateAll(at); }

    template <bool sync = true, bool isAwaited = false>
    void IterateNBatch(uint32_t batches, uint32_t ofA, uint32_t ofB, bool isPacked, uint32_t strideA = 0,
                       uint32_t strideB = 0, uint32_t /* strideC */ = 0, bool adds = false, uint8_t atomic = 0,
                       AICPROF_AT)
    {
        using aicprof::matmul::Axes;
        if (!asks(at, ITERATE_MODE_N_BATCH)) return;
        aicprof::matmul::stop(at, !CFG.isNBatch, AICPROF_TEXT("IterateNBatch does nothing unless the MatmulConfig has isNBatch"));
        check_settings(at);
        const aicprof::matmul::Batch batch{int32_t(ofA), int32_t(ofB), strideA, strideB};
        const Results c(request_, false);
        for (int64_t done = 0; done < batches; ++done) {
            const int64_t firstOfC = done * (batch.count() / c.summed);
            auto& r = ask_for_batch(at, batch, {workspace(at)[c.axes.start(firstOfC)], atomic, isPacked}, adds).request;
            r.a.set(r.a[Axes::of_a(A::layout, r.t).start(done * ofA)], r.a.isTransposed);
            r.b.set(r.b[Axes::of_b(B::layout, r.t).start(done * ofB)], r.b.isTransposed);
            if (r.hasBias && CFG.isBiasBatch) r.bias = r.bias[firstOfC * r.t.CLayoutInfoS2];
        }
        send(at, batches), expect_results(batches), conclude(at, sync, isAwaited);
    }
    template <bool sync = true>
    GlobalTensor<Out> GetBatchTensorC(uint32_t ofA, uint32_t ofB, bool /* reserved */ = false, AICPROF_AT)
    {
        if (!asks(at)) return {};
        const uint64_t size = uint64_t{max(ofA, ofB)} * request_.t.singleCoreM * request_.t.singleCoreN;
        GlobalTensor<Out> batch = workspace_[next_result(at) * size];
        return batch.SetGlobalBuffer(batch.GetPhyAddr(), size), batch;
    }
    template <bool sync = true>
    void GetBatchTensorC(const LocalTensor<Out>& to, uint32_t ofA, uint32_t ofB, bool /* reserved */ = false,
                         AICPROF_AT)
    {
        if (!asks(at)) return;
        const Results c(request_, false);
        const int64_t matrices = max(ofA, ofB) / c.summed;
        copy_in(at, to, workspace_[c.axes.start(next_result(at) * matrices)], batch_for(to, matrices, false));
    }
    template <bool sync = true>
    GlobalTensor<Out> GetBatchC(uint32_t ofA, uint32_t ofB, bool isPacked = false, AICPROF_AT)
    {
        return GetBatchTensorC<sync>(ofA, ofB, isPacked, at);
    }
    template <bool sync = true>
    void GetBatchC(const LocalTensor<Out>& to, uint32_t ofA, uint32_t ofB, bool isPacked = false, AICPROF_AT)
    {
        GetBatchTensorC<sync>(to, ofA, ofB, isPacked, at);
    }

    void End(AICPROF_AT)
    {
        if (chain_ || isMidway_) add(at, Action::END), send(at, 1);
        if (waitedLast_) this->travel_alone();
        isMidway_ = false;
    }

private:
    using Rows = aicprof::matmul::Rows;
    static constexpr uint32_t MOST_UNWAITED = 64;  // the places in the chip's queue of requests
    static constexpr uint16_t INPUTS_ARE_READY = 9;  // the vendor's id for this flag between cores
    static constexpr int64_t BLOCK = 32 / sizeof(Out);

    void take_tiling(Site at, const TCubeTiling* tiling, TPipe* pipe)
    {
        const bool isOnCube = aicprof::call(at, "IsCube");
        if (isOnCube && !IS_DUAL_MASTER) return;
        request_.take_tiling(at, tiling);
        if constexpr (IS_DUAL_MASTER) {
            if (isOnCube) service_.work.lay_out(at, request_, pipe ? pipe : GetTPipePtr(at));
        }
    }

    // Returns whether this core asks, after it has checked that the Cube core would answer.
    bool asks(Site at, uint8_t mode = 0) const
    {
        using aicprof::matmul::stop;
        stop(at, IS_DUAL_MASTER,
             AICPROF_TEXT("with enableMixDualMaster, Matmul takes only tensors in global memory, and only IterateAll"));
        if (aicprof::call(at, "IsCube")) return false;
        stop(at, number_ < 0,
             AICPROF_TEXT("no Cube core serves this Matmul: call REGIST_MATMUL_OBJ first, in the kernel function itself"));
        stop(at, request_.t.baseM <= 0, AICPROF_TEXT("this Matmul has no tiling: call Init first"));
        // Iterate and IterateAll share their code on the Cube core.
        const uint8_t served = mode & (ITERATE_MODE_NORMAL | ITERATE_MODE_ALL) ? mode | ITERATE_MODE_NORMAL : mode;
        stop(at, mode && !(CFG.iterateMode & served),
             AICPROF_TEXT("the iterateMode of the MatmulConfig leaves this call out, so it hangs on the chip"));
        stop(at, SHARES_BOTH && mode && mode != ITERATE_MODE_ALL,
             AICPROF_TEXT("with IBSHARE on both A and B, Matmul takes only IterateAll into global memory"));
        return true;
    }

    // The first message of a product carries what was set since the last message, and nothing older.
    void check_settings(Site at)
    {
        using aicprof::matmul::forbid;
        const int needed = this->OPERAND | (request_.a.isTransposed ? this->A_TRANSPOSED : 0) |
                           (request_.b.isTransposed ? this->B_TRANSPOSED : 0);
        const int missing = (needed | (lost_ & (this->BIAS | this->TAIL | this->SCALES))) & ~unsent_;
        forbid(at, missing & lost_,
               AICPROF_TEXT("An operand, a bias, a scale or a tail was set before SetOrgShape, SetHF32, "
                            "SetUserDefInfo or End. On the chip those calls clear it before the Cube core gets it."),
               AICPROF_TEXT("Make those calls first."), "SetOrgShape");
        forbid(at, missing & ~lost_,
               AICPROF_TEXT("This product has no new operand, or a transposed one that was set for an earlier "
                            "product. On the chip the Cube core has forgotten it."),
               AICPROF_TEXT("Call SetTensorA and SetTensorB before each product."), "SetTensorA");
        const bool hasOwnData = request_.userData || request_.userInfo;
        forbid(at,
               (unsent_ & this->TAIL && !CFG.enableSetTail) || (unsent_ & this->SCALES && !CFG.enableQuantVector) ||
                   (this->hasOwnShape_ && !CFG.enableSetOrgShape) || (hasOwnData && !CFG.enableSetDefineData),
               AICPROF_TEXT("The MatmulConfig turns off a call that the kernel has made: SetTail, SetOrgShape, "
                            "or one that sets scales or data for callbacks. The Cube core ignores it."),
               AICPROF_TEXT("Change the MatmulConfig."), "MatmulConfig");
        if (!(unsent_ & this->BIAS)) request_.hasBias = false;
        unsent_ = lost_ = 0;
    }

    Order& add(Site at, Action action, const Target& to = {})
    {
        auto* order = new Order;
        order->at = at, order->object = number_, order->asker = GetSubBlockIdx(), order->size = sizeof(Order);
        order->action = action, order->request = request_, order->to = to;
        (chain_ ? last_->next : chain_) = order;
        return last_ = order, *order;
    }
    // Where both operands are shared, the two Vector cores ask together, and the first one's request is done.
    void send(Site at, int32_t answers)
    {
        const Within within(at);
        ticket_ = aicprof::call_on(chain_, at, "Ask", answers, SHARES_BOTH), chain_ = nullptr;
    }
    void wait(Site at, int64_t ticket)
    {
        const Within within(at);
        if constexpr (IS_DUAL_MASTER) {
            CrossCoreWaitFlag(number_, at);
        } else {
            aicprof::call_on(reinterpret_cast<void*>(ticket), at, "AwaitAnswer");
        }
    }
    void conclude(Site at, bool waits, bool isAwaited)
    {
        if (waits) wait(at, ticket_);
        if (!waits && isAwaited) unwaited_[unwaitedEnd_++ % MOST_UNWAITED] = ticket_;
        isAhead_ = isMidway_ = false, waitedLast_ = waits;
    }

    void ask_for_tile(Site at, const Target& to, bool waits)
    {
        using aicprof::matmul::stop;
        stop(at, !CFG.enableGetTensorC, AICPROF_TEXT("GetTensorC needs enableGetTensorC in the MatmulConfig"));
        stop(at, isAhead_,
             AICPROF_TEXT("after Iterate<false> the tiles are in the workspace, and GetTensorC cannot send them "
                          "elsewhere in global memory: use IterateAll<false>"));
        add(at, Action::WRITE_TILE, to), send(at, 1), isMidway_ = true;
        if (waits) wait(at, ticket_);
    }
    void ask_for_each_tile(Site at, bool adds)
    {
        add(at, Action::EACH_TILE, {workspace(at), 0, true}).adds = adds;
        cursor_ = request_;
        int32_t tiles = 0;
        while (request_.advance()) ++tiles;
        request_.restart(), send(at, tiles), expect_results(tiles);
    }
    void ask_for_all(Site at, const Target& to)
    {
        request_.isDone = false, check_settings(at), request_.restart();
        aicprof::matmul::start_all(at, request_);
        add(at, Action::ALL_TILES, to), send(at, 1), request_.isDone = true;
    }
    Order& ask_for_batch(Site at, const aicprof::matmul::Batch& batch, const Target& to, bool adds)
    {
        aicprof::matmul::check_batch(at, request_, batch, to.isPacked);
        Order& order = add(at, Action::BATCH, to);
        return order.batch = batch, order.adds = adds, order;
    }
    void meet(Site at, const Target& to, bool waits, bool isAwaited)
    {
        aicprof::matmul::start_all(at, request_);
        if (aicprof::call(at, "IsCube")) {
            const Within within(at);
            CrossCoreWaitFlag(INPUTS_ARE_READY, at), service_.work.all_tiles(at, request_, to);
            if (waits || isAwaited) CrossCoreSetFlag<2, PIPE_FIX>(number_, at);
            service_.work.end(at, request_);
        } else {
            CrossCoreSetFlag<2, PIPE_MTE3>(INPUTS_ARE_READY, at), conclude(at, waits, isAwaited);
        }
    }

    void expect_results(int64_t count) { firstTicket_ = ticket_ - count + 1, results_ = count, taken_ = 0; }
    // Waits for the next result in the workspace, and returns its index.
    int64_t next_result(Site at)
    {
        aicprof::matmul::stop(at, taken_ >= results_, AICPROF_TEXT("this takes more results than Matmul has made"));
        return wait(at, firstTicket_ + taken_), taken_++;
    }
    GlobalTensor<Out> workspace(Site at) const
    {
        aicprof::matmul::stop(at, workspace_.GetPhyAddr() == nullptr,
                              AICPROF_TEXT("Matmul has nowhere to put its results: call SetWorkspace first"));
        return workspace_;
    }

    // The Cube core reads a tensor in L1 where it is, and one in UB from a copy.
    template <typename T>
    aicprof::matmul::Placed<T> reachable(Site at, const LocalTensor<T>& tensor, aicprof::matmul::Stage& stage)
    {
        if (!asks(at) || PhyPosIsL1(TPosition(tensor.GetPosition()))) return tensor;
        wait(at, ticket_);  // an earlier request may still read the same place
        return stage.copy_of(at, tensor);
    }
    Target into(Site at, const LocalTensor<Out>& to, uint8_t atomic, bool isPacked, bool waits = true)
    {
        using aicprof::matmul::stop;
        stop(at, atomic, AICPROF_TEXT("Matmul adds atomically only into global memory"));
        stop(at, !waits, AICPROF_TEXT("IterateAll and IterateBatch fill a local tensor only if they wait: give true for sync"));
        stop(at, SHARES_BOTH, AICPROF_TEXT("with IBSHARE on both A and B, Matmul takes only IterateAll into global memory"));
        if (PhyPosIsL1(TPosition(to.GetPosition()))) return {to, 0, isPacked};
        const Within within(at);
        aicprof::matmul::hand_over(at, HardEvent::MTE2_MTE3);  // the last result has left the stage
        return {stageOfC_.room_for(at, to), 0, isPacked};
    }
    void copy_in(Site at, const LocalTensor<Out>& to, const GlobalTensor<Out>& from, const Rows& rows)
    {
        const Within within(at);
        aicprof::matmul::copy_into_ub(at, to, from, rows), aicprof::matmul::hand_over(at, HardEvent::MTE2_V);
    }

    // What is copied into a tensor in UB: all that it holds, or for ND_ALIGN, rows that are padded on the way.
    static Rows whole(const LocalTensor<Out>& to, int64_t most = INT32_MAX)
    {
        const int64_t size = aicprof::matmul::least(to.GetSize(), most) / BLOCK * BLOCK;
        return {1, size, size, size};
    }
    static Rows padded_rows(const LocalTensor<Out>& to, int64_t count, int64_t width, int64_t pitch)
    {
        return C::format == CubeFormat::ND_ALIGN ? Rows{count, width, pitch, pitch} : whole(to);
    }
    Rows rows_for(const LocalTensor<Out>& to, bool isPacked) const
    {
        const aicprof::matmul::Tile& tile = request_.tiles[0];
        if (isPacked) return padded_rows(to, tile.rows, tile.columns, Results::padded(tile.columns));
        return padded_rows(to, request_.single.m, request_.single.n, Results::padded(request_.columnsOfC));
    }
    // For the tile of the workspace that was taken last.
    Rows tile_for(const LocalTensor<Out>& to)
    {
        if (C::format != CubeFormat::ND_ALIGN) return whole(to, request_.t.baseM * request_.t.baseN);
        while (cursor_.reached + 1 < taken_) cursor_.advance();
        return padded_rows(to, cursor_.tiles[0].rows, cursor_.tiles[0].columns, Results::padded(cursor_.tiles[0].columns));
    }
    Rows batch_for(const LocalTensor<Out>& to, int64_t matrices, bool isPacked) const
    {
        const Results c(request_, isPacked);
        const int64_t m = request_.t.singleCoreM, n = request_.t.singleCoreN;
        if (c.axes.is_woven()) return {m, matrices * c.step, c.pitch, c.pitch};
        return C::format == CubeFormat::ND_ALIGN ? padded_rows(to, matrices * m, n, Results::padded(n))
                                                 : whole(to, aicprof::matmul::aligned(matrices * c.step, BLOCK));
    }

    aicprof::matmul::Service<Form> service_;  // only the Cube core's object uses it
    aicprof::matmul::Request<Form> cursor_;   // it follows the tiles that are taken from the workspace
    aicprof::matmul::Job *chain_ = nullptr, *last_ = nullptr;
    aicprof::matmul::Stage stageOfA_, stageOfB_, stageOfBias_, stageOfC_;
    GlobalTensor<Out> workspace_;
    int64_t ticket_ = 0, firstTicket_ = 0, results_ = 0, taken_ = 0, unwaited_[MOST_UNWAITED] = {};
    uint32_t unwaitedStart_ = 0, unwaitedEnd_ = 0;
    int32_t number_ = -1;
    bool isAhead_ = false, isMidway_ = false, waitedLast_ = false;
};

}  // namespace AscendC

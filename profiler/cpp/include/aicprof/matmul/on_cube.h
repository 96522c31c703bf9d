// MatmulImpl: Matmul in code that a Cube core runs itself. On a Vector core its calls do nothing.
#pragma once

#include "multiplier.h"
#include "settings.h"

namespace aicprof::matmul {

// For the calls that compute all of C. After one product, the library starts again only with a new operand.
template <typename Form>
void start_all(Site at, Request<Form>& r)
{
    stop(at, r.t.baseM <= 0, AICPROF_TEXT("this Matmul has no tiling: call Init first"));
    stop(at, Form::IS_BATCH, AICPROF_TEXT("a Matmul whose types have a LayoutMode takes only IterateBatch and IterateNBatch"));
    stop(at, Form::CFG.isPartialOutput, AICPROF_TEXT("with isPartialOutput, use Iterate and GetTensorC in place of IterateAll"));
    forbid(at, r.isDone && !Form::IS_N_BUFFER,
           AICPROF_TEXT("Matmul has finished this product already. On the chip it does not start again."),
           AICPROF_TEXT("Call SetTensorA or SetTensorB before each IterateAll."), "IterateAll");
    if (r.isDone) r.restart();
}

template <typename Form>
bool advance_once(Site at, Request<Form>& r)
{
    stop(at, r.t.baseM <= 0, AICPROF_TEXT("this Matmul has no tiling: call Init first"));
    stop(at, Form::IS_BATCH, AICPROF_TEXT("a Matmul whose types have a LayoutMode takes only IterateBatch and IterateNBatch"));
    stop(at, Form::IS_N_BUFFER, AICPROF_TEXT("NBuffer33MatmulPolicy takes only IterateAll"));
    return r.advance();
}

}  // namespace aicprof::matmul

namespace AscendC {

template <AICPROF_MATMUL_PARAMETERS>
class MatmulImpl : public aicprof::matmul::Settings<aicprof::matmul::FormOf<AICPROF_MATMUL_ARGUMENTS>> {
    using Form = aicprof::matmul::FormOf<AICPROF_MATMUL_ARGUMENTS>;
    using Settings = aicprof::matmul::Settings<Form>;
    using Out = typename C::T;
    using Site = aicprof::Site;
    using Within = aicprof::matmul::Within;
    using Target = aicprof::matmul::Target<Out>;
    using Settings::request_;

public:
    using Settings::SetTensorA, Settings::SetTensorB, Settings::SetBias;

    void Init(const TCubeTiling* tiling, TPipe* pipe = nullptr, AICPROF_AT)
    {
        if (!(isOnCube_ = aicprof::call(at, "IsCube"))) return;
        request_.take_tiling(at, tiling);
        work_.lay_out(at, request_, pipe ? pipe : GetTPipePtr(at));
    }
    // For REGIST_MATMUL_OBJ.
    void enrol(Site at, const TCubeTiling* tiling, TPipe* pipe)
    {
        if (tiling || Form::IS_CONSTANT) Init(tiling, pipe, at);
    }
    // The index only says which Vector core the library's own server answers.
    void SetSubBlockIdx(uint8_t index) { subBlock_ = index; }
    uint8_t GetSubBlockIdx() const { return subBlock_; }
    // Results leave L0C at once here, so none waits in a workspace.
    template <typename... Arguments>
    void SetWorkspace(const Arguments&...)
    {}

    void SetTensorA(const LocalTensor<typename A::T>& tensor, bool transposed = false, AICPROF_AT)
    {
        this->set_a(in_l1(at, tensor), transposed);
    }
    void SetTensorB(const LocalTensor<typename B::T>& tensor, bool transposed = false, AICPROF_AT)
    {
        this->set_b(in_l1(at, tensor), transposed);
    }
    void SetBias(const LocalTensor<typename Bias::T>& tensor, AICPROF_AT) { this->set_bias(in_l1(at, tensor)); }
    void SetBatchNum(int32_t ofA, int32_t ofB) { ofA_ = ofA, ofB_ = ofB; }
    // It belongs to bmmOutMode, of which the run says that it is not modelled.
    void SetNBatchOutNum(int32_t) {}

    template <bool sync = true>
    bool Iterate(bool adds = false, AICPROF_AT)
    {
        if (!works(at) || !aicprof::matmul::advance_once(at, request_)) return false;
        const Call call(*this, at);
        return work_.compute(at, request_, adds), true;
    }
    // The tensor counts only where the type of C says CO1.
    template <bool sync = true, typename T>
    bool Iterate(bool adds, const LocalTensor<T>& into, AICPROF_AT)
    {
        if constexpr (PhyPosIsL0C(C::pos)) {
            if (!works(at) || !aicprof::matmul::advance_once(at, request_)) return false;
            const Call call(*this, at);
            return work_.compute_into(at, request_, into, adds), true;
        } else {
            return Iterate(adds, at);
        }
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false, AICPROF_AT)
    {
        write(at, {to, atomic, isPacked});
    }
    template <bool sync = true>
    void GetTensorC(const LocalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false, AICPROF_AT)
    {
        if (!PhyPosIsL0C(C::pos)) write(at, {in_l1(at, to), atomic, isPacked});
    }

    // A Cube core that runs the kernel itself has nobody to wait for, or to answer.
    template <bool sync = true>
    void IterateAll(const GlobalTensor<Out>& to, uint8_t atomic = 0, bool isPacked = false,
                    bool /* answers */ = false, bool isFake = false, AICPROF_AT)
    {
        if (!works(at)) return;
        aicprof::matmul::discourage(
            at, (isPacked && !Form::IS_N_BUFFER) || isFake,
            AICPROF_TEXT("On a Cube core, IterateAll takes no notice of enSequentialWrite and fakeMsg."),
            AICPROF_TEXT("Give false for them."), "IterateAll");
        aicprof::matmul::start_all(at, request_);
        const Call call(*this, at);
        work_.all_tiles(at, request_, {to, atomic, isPacked && Form::IS_N_BUFFER});
    }
    template <bool sync = true>
    void IterateAll(const LocalTensor<Out>& to, uint8_t atomic = 0, AICPROF_AT)
    {
        using aicprof::matmul::aligned;
        if (!works(at)) return;
        aicprof::matmul::start_all(at, request_);
        const Call call(*this, at);
        if constexpr (PhyPosIsL0C(C::pos)) {
            for (uint32_t done = 0; request_.advance();) {
                work_.compute_into(at, request_, to[done], false);
                done += aligned(request_.tiles[0].rows, 16) * aligned(request_.tiles[0].columns, 16);
            }
        } else {
            work_.all_tiles(at, request_, {in_l1(at, to), atomic, false});
        }
    }

    // SetBatchNum, or else the tiling, says how many matrices there are. The stride of C is reserved.
    template <bool sync = true, template <typename> class Tensor>
    void IterateBatch(const Tensor<Out>& to, bool adds, uint8_t atomic, bool isPacked, uint32_t strideA = 0,
                      uint32_t strideB = 0, uint32_t /* strideC */ = 0, AICPROF_AT)
    {
        if (!works(at)) return;
        const int32_t usual = request_.t.BatchNum;
        const Call call(*this, at);
        work_.all_matrices(at, request_, {ofA_ ? ofA_ : usual, ofB_ ? ofB_ : usual, strideA, strideB},
                           {to, atomic, isPacked}, adds);
    }
    // IterateAll and IterateBatch have issued all their work when they return.
    void WaitIterateAll() {}
    void WaitIterateBatch() {}
    void End(AICPROF_AT)
    {
        if (!isOnCube_) return;
        const Within within(at);
        work_.end(at, request_);
    }

private:
    // One call of the kernel's that computes.
    struct Call : Within {
        Call(MatmulImpl& owner, Site at) : Within(at), work(owner.work_) {}
        ~Call() { work.leave_l0(site), work.expect_end(); }
        aicprof::matmul::Multiplier<Form>& work;
    };

    bool works(Site at) const
    {
        aicprof::matmul::stop(at, !isOnCube_ && aicprof::call(at, "IsCube"),
                              AICPROF_TEXT("this Matmul has no tiling: call Init first"));
        return isOnCube_;
    }
    template <typename T>
    const LocalTensor<T>& in_l1(Site at, const LocalTensor<T>& tensor) const
    {
        aicprof::matmul::stop(at, isOnCube_ && PhyPosIsUB(TPosition(tensor.GetPosition())),
                              AICPROF_TEXT("a Cube core cannot reach UB: only a Matmul that it serves to Vector "
                                           "cores takes a tensor there"));
        return tensor;
    }
    void write(Site at, const Target& to)
    {
        if (!works(at)) return;
        const Within within(at);
        work_.write(at, request_, to);
    }

    aicprof::matmul::Multiplier<Form> work_;
    int32_t ofA_ = 0, ofB_ = 0;
    uint8_t subBlock_ = 0;
    bool isOnCube_ = false;
};

}  // namespace AscendC

// The calls that only say what a Matmul object is to multiply. They are alike on both kinds of core.
#pragma once

#include "request.h"

namespace aicprof::matmul {

template <typename Form>
class Settings {
public:
    using AType = typename Form::A;
    using BType = typename Form::B;
    using CType = typename Form::C;
    using BiasType = typename Form::Bias;
    using CallBack = typename Form::Callbacks;

    void SetOrgShape(int32_t m, int32_t n, int32_t k) { SetOrgShape(m, n, k, k); }
    void SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb, int32_t columnsOfC = 0)
    {
        TCubeTiling& t = request_.t;
        if (columnsOfC == 0) columnsOfC = n;
        if (m != t.M || n != t.N || ka != t.Ka || kb != t.Kb || columnsOfC != request_.columnsOfC)
            hasOwnShape_ = true;
        t.M = m, t.N = n, t.Ka = ka, t.Kb = kb, request_.columnsOfC = columnsOfC;
        travel_alone();
    }
    void SetSingleShape(int32_t m, int32_t n, int32_t k) { SetTail(m, n, k); }
    void SetTail(int32_t m = -1, int32_t n = -1, int32_t k = -1)
    {
        auto change = [this](int32_t& size, int32_t given) {
            if (given >= 0 && given != size) size = given, unsent_ |= TAIL;
        };
        change(request_.single.m, m), change(request_.single.n, n), change(request_.single.k, k);
    }

    void SetTensorA(const GlobalTensor<typename AType::T>& tensor, bool transposed = false)
    {
        set_a(tensor, transposed);
    }
    void SetTensorB(const GlobalTensor<typename BType::T>& tensor, bool transposed = false)
    {
        set_b(tensor, transposed);
    }
    // A is one row, in which every element has this value.
    void SetTensorA(typename AType::T value, AICPROF_AT)
    {
        if (AType::format != CubeFormat::SCALAR)
            call(at, "Fault", AICPROF_TEXT("Matmul takes a number for A only if A has CubeFormat::SCALAR"));
        request_.scalarOfA = value, set_a({}, false);
    }
    void SetTensorB(typename BType::T, AICPROF_AT)
    {
        call(at, "Fault",
             AICPROF_TEXT("the vendor's Matmul does nothing with a number for B: give it a tensor that is "
                          "filled with that number"));
    }
    void SetSparseIndex(const GlobalTensor<uint8_t>& index) { request_.sparseIndex = index; }

    void SetBias(const GlobalTensor<typename BiasType::T>& tensor) { set_bias(tensor); }
    void DisableBias() { request_.hasBias = false, unsent_ &= ~BIAS, lost_ &= ~BIAS; }
    void ClearBias() { DisableBias(); }

    void SetQuantScalar(uint64_t word)
    {
        request_.scale = word, request_.hasScale = true, request_.hasScales = false, unsent_ |= SCALES;
    }
    void SetQuantVector(const GlobalTensor<uint64_t>& words) { set_scales(words); }
    void SetQuantVector(const LocalTensor<uint64_t>& inL1) { set_scales(inL1); }

    void SetHF32(bool rounds = false, int32_t mode = 0)
    {
        request_.hf32 = rounds ? 1 + mode : 0, travel_alone();
    }
    void SetUserDefInfo(uint64_t word) { request_.userInfo = word, travel_alone(); }
    void SetSelfDefineData(uint64_t word) { request_.userData = word; }
    // On these chips the copies change a layout by themselves, and need no room in UB for it.
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}

protected:
    // On a Vector core these wait for the next product, and reach the Cube core in one message with it.
    enum Setting { OPERAND = 1, A_TRANSPOSED = 2, B_TRANSPOSED = 4, BIAS = 8, TAIL = 16, SCALES = 32 };

    // The call is a message of its own, which clears the settings that were waiting.
    void travel_alone() { lost_ |= unsent_, unsent_ = 0; }

    void set_a(const Placed<typename AType::T>& place, bool transposed)
    {
        request_.a.set(place, transposed), request_.restart();
        unsent_ |= transposed ? OPERAND | A_TRANSPOSED : OPERAND;
    }
    void set_b(const Placed<typename BType::T>& place, bool transposed)
    {
        request_.b.set(place, transposed), request_.restart();
        unsent_ |= transposed ? OPERAND | B_TRANSPOSED : OPERAND;
    }
    void set_bias(const Placed<typename BiasType::T>& place)
    {
        request_.bias = place, request_.hasBias = true, request_.restart(), unsent_ |= BIAS;
    }
    void set_scales(const Placed<uint64_t>& place)
    {
        request_.scales = place, request_.hasScales = true, unsent_ |= SCALES;
    }

    Request<Form> request_;
    int unsent_ = 0, lost_ = 0;
    bool hasOwnShape_ = false;
};

}  // namespace aicprof::matmul

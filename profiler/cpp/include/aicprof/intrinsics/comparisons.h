// The Vector instructions that compare and select, and the register of 128 bits between them.
#pragma once

#include "arithmetic.h"

#define AICPROF_INTRINSIC(how, MODE)                                                                   \
    template <typename T>                                                                              \
    void vcmp_##how(T* src0, T* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)                           \
    {                                                                                                  \
        aicprof::call(at, "CompareToRegister", AICPROF_UB(src0), AICPROF_UB(src1), #MODE,              \
                      AICPROF_BINARY_SHAPE);                                                           \
    }                                                                                                  \
    template <typename T>                                                                              \
    void vcmpv_##how(void* dst, T* src0, T* src1, AICPROF_BINARY_PARAMETERS, AICPROF_AT)               \
    {                                                                                                  \
        aicprof::call(at, "CompareAsSet", AICPROF_UB(aicprof::pointer_to(dst)), AICPROF_UB(src0),      \
                      AICPROF_UB(src1), #MODE, AICPROF_BINARY_SHAPE);                                  \
    }                                                                                                  \
    template <typename T>                                                                              \
    void vcmpvs_##how(void* dst, T* src, aicprof::Same<T> value, AICPROF_UNARY_PARAMETERS, AICPROF_AT) \
    {                                                                                                  \
        aicprof::call(at, "CompareAsSet", AICPROF_UB(aicprof::pointer_to(dst)), AICPROF_UB(src),       \
                      aicprof::Scalar{value}, #MODE, AICPROF_UNARY_SHAPE);                             \
    }                                                                                                  \
    template <typename T>                                                                              \
    void vcmpvs_##how(void* dst, T* src, aicprof::Same<T> value, uint64_t word, AICPROF_AT)            \
    {                                                                                                  \
        aicprof::expect_off(at, "vcmpvs_" #how, aicprof::has_switches(word));                          \
        vcmpvs_##how(dst, src, value, AICPROF_PACKED_UNARY(word), at);                                 \
    }
AICPROF_INTRINSIC(eq, EQ)
AICPROF_INTRINSIC(ne, NE)
AICPROF_INTRINSIC(lt, LT)
AICPROF_INTRINSIC(le, LE)
AICPROF_INTRINSIC(gt, GT)
AICPROF_INTRINSIC(ge, GE)
#undef AICPROF_INTRINSIC

template <typename = void>
void get_cmpmask(void* dst, AICPROF_AT)
{
    aicprof::call(at, "GetCmpMask", AICPROF_UB(aicprof::pointer_to(dst)));
}
template <typename = void>
void set_cmpmask(const void* src, AICPROF_AT)
{
    aicprof::call(at, "SetCmpMask", AICPROF_UB(aicprof::pointer_to(src)));
}

// In mode 0 the register holds the bits. In mode 1 it holds the scalar, and src1 has the bits. In mode 2 it
// holds the address of the bits.
template <typename T, typename U>
void vsel(T* dst, T* src0, U* src1, AICPROF_BINARY_PARAMETERS, aicprof::Choice mode = 0, AICPROF_AT)
{
    if (mode > 2) aicprof::call(at, "Fault", AICPROF_TEXT("vsel has the modes 0, 1 and 2"));
    aicprof::call(at, "SelectByRegister", AICPROF_UB(dst), AICPROF_UB(src0),
                  AICPROF_UB(aicprof::pointer_to<T>(src1)), static_cast<AscendC::SELMODE>(mode.number),
                  AICPROF_BINARY_SHAPE);
}

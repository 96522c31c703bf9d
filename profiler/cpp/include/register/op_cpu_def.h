// How an operator runs on a CPU, where it has code for one too. None of that bears on its AI Core kernel.
#pragma once

#include "op_impl_registry.h"

namespace ops {

struct OpCpuDef {
    AICPROF_PASS(OpCpuDef, ComputeCost)
    AICPROF_PASS(OpCpuDef, Engine)
    AICPROF_PASS(OpCpuDef, ExtendCfgInfo)
    AICPROF_PASS(OpCpuDef, FlagAsync)
    AICPROF_PASS(OpCpuDef, FlagPartial)
    AICPROF_PASS(OpCpuDef, FunctionName)
    AICPROF_PASS(OpCpuDef, KernelSo)
    AICPROF_PASS(OpCpuDef, OpkernelLib)
    AICPROF_PASS(OpCpuDef, UserDefined)
};
using OpAICPUDef = OpCpuDef;
using OpHostCPUDef = OpCpuDef;

}  // namespace ops

// The settings of a Matmul that are fixed when a kernel is compiled: its config, and a constant tiling.
#pragma once

#include "../names.h"
#include "tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class IterateOrder { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum class DecompressionMode { DECOMP_NONE };  // only later chips have others
constexpr uint32_t SHARED_CO1_BUFFER_SIZE = 64 << 10;
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 255
};

// The fields are in the vendor's order, as kernels initialise them by position.
struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0,
             baseMN = 0, singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false,
         doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true,
         enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = true, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false,
         enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false,
         enableKdimReorderLoad = false, isCO1Shared = false;
    uint32_t sharedCO1BufferSize = SHARED_CO1_BUFFER_SIZE;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
    DecompressionMode decompMode = DecompressionMode::DECOMP_NONE;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
    constexpr void put_into(MatmulConfig& c) const
    {
        c.singleCoreM = singleCoreM, c.singleCoreN = singleCoreN, c.singleCoreK = singleCoreK;
        c.basicM = basicM, c.basicN = basicN, c.basicK = basicK;
    }
};
struct MatmulQuantParams {
    bool isPerTensor = false, hasAntiQuantOffset = false;
    constexpr void put_into(MatmulConfig& c) const
    {
        c.isPerTensor = isPerTensor, c.hasAntiQuantOffset = hasAntiQuantOffset;
    }
};
struct MatmulBatchParams {
    bool isNBatch = false;
    BatchMode batchMode = BatchMode::NONE;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
    constexpr void put_into(MatmulConfig& c) const
    {
        c.isNBatch = isNBatch, c.batchMode = batchMode, c.isBiasBatch = isBiasBatch,
        c.bmmOutMode = bmmOutMode;
    }
};
struct MatmulFuncParams {
    bool intrinsicsCheck = false, enVecND2NZ = false, enableDoubleCache = false, enableL1CacheUB = false;
    uint32_t doMTE2Preload = 0;
    IterateOrder iterateOrder = IterateOrder::ORDER_M;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false,
         isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false,
         enableRelu = false;
    constexpr void put_into(MatmulConfig& c) const
    {
        c.intrinsicsCheck = intrinsicsCheck;
        c.enVecND2NZ = enVecND2NZ, c.enableDoubleCache = enableDoubleCache, c.doMTE2Preload = doMTE2Preload;
        c.scheduleType = scheduleType, c.isPartialOutput = isPartialOutput, c.isA2B2Shared = isA2B2Shared;
        c.isEnableChannelSplit = isEnableChannelSplit, c.enableKdimReorderLoad = enableKdimReorderLoad;
        c.iterateOrder = iterateOrder, c.enableReuse = enableReuse, c.enableUBReuse = enableUBReuse;
        c.enableL1CacheUB = enableL1CacheUB, c.enableL1BankConflictOptimise = enableL1BankConflictOptimise;
        c.enableRelu = enableRelu;
    }
};
struct MatmulBiasParams {
    bool enableSetBias = true;
    constexpr void put_into(MatmulConfig& c) const { c.enableSetBias = enableSetBias; }
};

constexpr MatmulConfig GetNormalConfig(bool longRows = false, bool batches = false, bool convertsInUb = false,
                                       BatchMode mode = BatchMode::BATCH_LESS_THAN_L1, bool dataIsValue = true,
                                       IterateOrder order = IterateOrder::UNDEF,
                                       ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                                       bool unitFlag = true, bool dualMaster = false,
                                       BatchOutMode out = SINGLE_BATCH)
{
    MatmulConfig c;
    c.doNorm = true, c.isNBatch = batches, c.enVecND2NZ = convertsInUb, c.batchMode = mode;
    c.scheduleType = schedule, c.enUnitFlag = unitFlag, c.enableMixDualMaster = dualMaster,
    c.bmmOutMode = out;
    c.iterateOrder = order, c.intrinsicsCheck = longRows, c.enableReuse = dataIsValue;
    return c;
}
constexpr MatmulConfig GetMDLConfig(bool longRows = false, bool batches = false, uint32_t preload = 0,
                                    bool convertsInUb = false, bool perTensor = false, bool hasOffset = false,
                                    bool unitFlag = false, bool dataIsValue = true, bool reusesUb = true,
                                    bool cachesUb = false, bool dualMaster = false, bool reorders = false,
                                    bool spreadsInL1 = false)
{
    MatmulConfig c = GetNormalConfig(longRows, batches, convertsInUb, BatchMode::NONE, dataIsValue);
    c.enableUBReuse = reusesUb, c.enableL1BankConflictOptimise = spreadsInL1;
    c.doNorm = false, c.doMultiDataLoad = true, c.doMTE2Preload = preload, c.enUnitFlag = unitFlag;
    c.isPerTensor = perTensor, c.hasAntiQuantOffset = hasOffset, c.enableL1CacheUB = cachesUb;
    c.enableMixDualMaster = dualMaster, c.enableKdimReorderLoad = reorders;
    return c;
}
constexpr MatmulConfig GetSpecialMDLConfig(bool longRows = false, bool batches = false, uint32_t preload = 0,
                                           bool convertsInUb = false, bool perTensor = false,
                                           bool hasOffset = false)
{
    MatmulConfig c = GetMDLConfig(longRows, batches, preload, convertsInUb, perTensor, hasOffset);
    c.doMultiDataLoad = false, c.doSpecialMDL = true;
    return c;
}
constexpr MatmulConfig GetBasicConfig(uint32_t m, uint32_t n, uint32_t k, bool longRows = false,
                                      bool batches = false, BatchMode mode = BatchMode::BATCH_LESS_THAN_L1)
{
    MatmulConfig c = GetNormalConfig(longRows, batches, false, mode);
    c.doNorm = c.enUnitFlag = false, c.doBasicBlock = true, c.basicM = m, c.basicN = n, c.basicK = k;
    return c;
}
constexpr MatmulConfig GetIBShareNormConfig(bool longRows = false, bool batches = false,
                                            bool convertsInUb = false,
                                            BatchMode mode = BatchMode::BATCH_LESS_THAN_L1,
                                            bool cachesTwice = false, bool unitFlag = true)
{
    MatmulConfig c = GetNormalConfig(longRows, batches, convertsInUb, mode);
    c.doNorm = false, c.doIBShareNorm = true, c.enableDoubleCache = cachesTwice, c.enUnitFlag = unitFlag;
    return c;
}
inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(),
                              CFG_IBSHARE_NORM = GetIBShareNormConfig(),
                              MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, typename... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params)
{
    const MatmulConfig byMode[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig c = byMode[static_cast<int>(mode)];
    return (params.put_into(c), ...), c;
}

// A field that is 0, or -1 where 0 has a meaning, comes from the tiling that is given at run time.
struct MatmulApiStaticTiling : TCubeTiling {
    constexpr MatmulApiStaticTiling() { isBias = iterateOrder = -1; }
    MatmulConfig cfg;
};

namespace AscendC {

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }
#define AICPROF_ASKS(Name, field)            \
    template <typename Config>               \
    constexpr bool Name(const Config& given) \
    {                                        \
        return ToMatmulConfig(given).field;  \
    }
AICPROF_ASKS(DoMatmulNorm, doNorm)
AICPROF_ASKS(DoMatmulMDL, doMultiDataLoad)
AICPROF_ASKS(DoMatmulSpecialMDL, doSpecialMDL)
AICPROF_ASKS(DoMatmulBasicBlock, doBasicBlock)
AICPROF_ASKS(DoMatmulSpecialBasicBlock, doSpecialBasicBlock)
AICPROF_ASKS(DoMatmulIBShareNorm, doIBShareNorm)
AICPROF_ASKS(EnUnitFlag, enUnitFlag)
#undef AICPROF_ASKS

// With only the base sizes in the config, only those are constant.
template <typename A, typename B, typename C, typename Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& c, int32_t l1Bytes = 512 << 10)
{
    constexpr int32_t bits = aicprof::bytes_of<typename A::T>(8);
    MatmulApiStaticTiling t;
    t.cfg = c;
    if (c.basicM == 0 || c.basicN == 0 || c.basicK == 0) return t;
    t.baseM = c.basicM, t.baseN = c.basicN, t.baseK = c.basicK, t.isBias = c.enableSetBias;
    aicprof::matmul::double_l0_if_it_fits(t, bits);
    if (c.singleCoreM == 0 || c.singleCoreN == 0 || c.singleCoreK == 0) return t;
    t.M = t.singleCoreM = c.singleCoreM, t.N = t.singleCoreN = c.singleCoreN;
    t.Ka = t.Kb = t.singleCoreK = c.singleCoreK, t.iterateOrder = 0;
    aicprof::matmul::choose_tiles(t, bits, B::isTrans, l1Bytes);
    return t;
}

}  // namespace AscendC

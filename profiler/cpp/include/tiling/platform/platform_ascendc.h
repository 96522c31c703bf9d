// What the host can ask about the chip.
#pragma once

#include "../../aicprof/engine.h"

namespace platform_ascendc {

AICPROF_ENUM(enum class, CoreMemType, L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT)
enum class SocVersion { ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950 };

class PlatformAscendC {
public:
    explicit PlatformAscendC(const void* /* the chip is the one that is profiled */ = nullptr) {}
    uint32_t GetCoreNumAic(AICPROF_AT) const
    {
        return static_cast<uint32_t>(aicprof::call(at, "CoreCount", false));
    }
    uint32_t GetCoreNumAiv(AICPROF_AT) const
    {
        return static_cast<uint32_t>(aicprof::call(at, "CoreCount", true));
    }
    uint32_t GetCoreNum(AICPROF_AT) const { return GetCoreNumAiv(at); }
    void GetCoreMemSize(CoreMemType memory, uint64_t& size, AICPROF_AT) const
    {
        size = aicprof::call(at, "MemorySize", memory);
    }
    SocVersion GetSocVersion() const
    {
        return __NPU_ARCH__ == 3002 ? SocVersion::ASCEND310B : SocVersion::ASCEND910B;
    }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors) const
    {
        uint32_t ratio = cubes == 0 || cubes > vectors ? 1 : vectors / cubes;
        return (slices + ratio - 1) / ratio;
    }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* /* the chip is the one that is profiled */ = nullptr)
    {
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc

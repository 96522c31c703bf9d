// What the host can ask about the chip.
#pragma once

#include "../../aicprof/engine.h"

// clang-format off
enum class NpuArch : uint32_t {
    DAV_1001 = 1001, DAV_2002 = 2002, DAV_2201 = 2201, DAV_3002 = 3002, DAV_3003 = 3003, DAV_3004 = 3004,
    DAV_3102 = 3102, DAV_3103 = 3103, DAV_3113 = 3113, DAV_3510 = 3510, DAV_5102 = 5102, DAV_9201 = 9201,
    DAV_RESV = 0xFFFF
};

namespace aicprof {

// A setting of the chip's platform file.
struct PlatformSetting {
    PlatformSetting(const char* section, const char* key, Site at)
        : exists(call(at, "PlatformSetting", section, key, static_cast<void*>(text), sizeof text))
    {}
    char text[256] = {};
    bool exists;
};

}  // namespace aicprof

namespace platform_ascendc {
AICPROF_ENUM(enum class, CoreMemType, L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED)
enum class SocVersion {
    ASCEND910, ASCEND910B, ASCEND310P, ASCEND310B, ASCEND950, ASCEND910_55, AS31XM1, ASCEND031, ASCEND035,
    ASCEND310, ASCEND610, ASCEND610Lite, ASCEND910_93, BS9SX1A, BS9SX2A, MC61AM21A, MC62CM12A, KIRINX90,
    KIRIN9030, HI3796CV300CS, HI3796CV300ES, MC62, SD3403, MC32DM11A, ASCEND350, ASCEND910_95 = ASCEND950,
    RESERVED_VERSION = 99999
};
// clang-format on
enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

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
        const bool isCut = memory == CoreMemType::UB || memory == CoreMemType::L1;
        size = aicprof::call(at, "MemorySize", memory) - (isCut ? AICPROF_HIDDEN_FROM_HOST_BYTES : 0);
        if (memory == CoreMemType::UB) size -= reservedUbBytes_;
    }
    void ReserveLocalMemory(ReservedSize size) { reservedUbBytes_ = 8192 << static_cast<int>(size); }
    // In bytes a cycle for one core, as the platform file rates it.
    void GetCoreMemBw(CoreMemType memory, uint64_t& rate, AICPROF_AT) const
    {
        rate = 0;
        if (memory != CoreMemType::L2 && memory != CoreMemType::HBM) {
            aicprof::call(at, "Note", AICPROF_TEXT("GetCoreMemBw gives 0 for all memories but L2 and HBM."));
            return;
        }
        const char* key = memory == CoreMemType::L2 ? "l2_rate" : "ddr_rate";
        const aicprof::PlatformSetting setting("AICoreMemoryRates", key, at);
        for (const char* digit = setting.text; *digit; ++digit) rate = 10 * rate + (*digit - '0');
    }
    uint32_t GetVecRegLen() const { return 0; }  // no platform file of our chips gives a register's width
    uint32_t GetCoreNumVector() const { return 0; }  // only the 310P has such cores
    NpuArch GetCurNpuArch() const { return static_cast<NpuArch>(AICPROF_NPU_ARCH); }
    SocVersion GetSocVersion() const { return SocVersion::AICPROF_SOC_VERSION; }
    uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors, AICPROF_AT) const
    {
        uint32_t ratio = cubes == 0 || cubes > vectors ? 1 : vectors / cubes;
        const uint32_t blocks = (slices + ratio - 1) / ratio;
        if (ratio != 2 || blocks <= cubes) return blocks;
        aicprof::call(
            at, "Note",
            AICPROF_TEXT("CalcTschNumBlocks returns 0, as there are more slices than Vector cores."));
        return 0;
    }
    uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cubes, uint32_t vectors, AICPROF_AT) const
    {
        return CalcTschBlockDim(slices, cubes, vectors, at);
    }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    uint32_t GetResGroupBarrierWorkSpaceSize() const { return 1 << 20; }
    uint32_t GetResCubeGroupWorkSpaceSize() const { return 1 << 20; }

private:
    uint32_t reservedUbBytes_ = 0;
};

struct PlatformAscendCManager {
    static PlatformAscendC* GetInstance(const char* soc = nullptr, AICPROF_AT)
    {
        if (soc != nullptr) aicprof::call(at, "PlatformOf", soc);
        static PlatformAscendC platform;
        return &platform;
    }
};

}  // namespace platform_ascendc

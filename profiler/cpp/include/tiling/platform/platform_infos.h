// The older way to ask about the chip, by the sections and keys of the vendor's platform files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "platform_ascendc.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
public:
    uint32_t GetCoreNum() const { return chip_.GetCoreNum(); }
    uint32_t GetCoreNumByType(const std::string& type) const
    {
        return type == "AiCore" || type == "CubeCore" ? chip_.GetCoreNumAic() : chip_.GetCoreNumAiv();
    }
    void GetLocalMemSize(LocalMemType memory, uint64_t& size, AICPROF_AT) const
    {
        size = aicprof::call(at, "MemorySize", static_cast<platform_ascendc::CoreMemType>(memory));
    }
    void GetLocalMemBw(LocalMemType memory, uint64_t& rate, AICPROF_AT) const
    {
        chip_.GetCoreMemBw(static_cast<platform_ascendc::CoreMemType>(memory), rate, at);
    }

    bool GetPlatformRes(const std::string& section, const std::string& key, std::string& value,
                        AICPROF_AT) const
    {
        if (section == "version" && key == "SoC_version") return value = AICPROF_SOC_NAME, true;
        if (section == "version" && key == "Short_SoC_version") return value = AICPROF_SOC_FAMILY, true;
        const aicprof::PlatformSetting setting(section.c_str(), key.c_str(), at);
        if (setting.exists) value = setting.text;
        return setting.exists;
    }
    bool GetPlatformResWithLock(const std::string& section, const std::string& key, std::string& value,
                                AICPROF_AT) const
    {
        return GetPlatformRes(section, key, value, at);
    }

private:
    platform_ascendc::PlatformAscendC chip_;
};

struct PlatformInfo {
    struct {
        std::string short_soc_version = AICPROF_SOC_FAMILY;
    } str_info;
    struct {
        uint32_t ai_core_cnt = PlatFormInfos().GetCoreNumByType("AiCore"),
                 vector_core_cnt = PlatFormInfos().GetCoreNum();
    } soc_info;
};
struct OptionalInfo {
    std::string soc_version = AICPROF_SOC_NAME;
};

// What it would fill in is there from the start.
struct PlatformInfoManager {
    static PlatformInfoManager Instance() { return {}; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo&, OptionalInfo&) const { return 0; }
};

}  // namespace fe

// The base of tiling functions that are written as classes, of which a repository's registry tries each in
// turn.
#pragma once

#include "op_common.h"

#define ASCENDC_EXTERN_C

namespace Ops::Base {

struct AiCoreParams {
    uint64_t ubSize = 0, numBlocks = 0, aicNum = 0, l1Size = 0, l0aSize = 0, l0bSize = 0, l0cSize = 0;
};

struct CompileInfoCommon {
    uint32_t aivNum, aicNum;
    uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
    int64_t coreNum;
    int32_t socVersion;
    uint32_t rsvd;
};

class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() {}
    virtual void Reset(gert::TilingContext* context) { context_ = context; }

    // GRAPH_PARAM_INVALID tells the registry to try the next class.
    ge::graphStatus DoTiling()
    {
        using Own = TilingBaseClass;
        for (auto step : {&Own::GetShapeAttrsInfo, &Own::GetPlatformInfo, &Own::capability, &Own::DoOpTiling,
                          &Own::DoLibApiTiling, &Own::GetWorkspaceSize, &Own::PostTiling}) {
            if (ge::graphStatus status = (this->*step)()) return status;
        }
        return context_->SetTilingKey(GetTilingKey());
    }

protected:
    virtual ge::graphStatus GetShapeAttrsInfo() = 0, GetPlatformInfo() = 0, DoOpTiling() = 0,
                            DoLibApiTiling() = 0, GetWorkspaceSize() = 0, PostTiling() = 0;
    virtual bool IsCapable() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual void DumpTilingInfo() {}  // it is for the log, which is off

    static uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cubes, uint32_t vectors)
    {
        return platform_ascendc::PlatformAscendC().CalcTschBlockDim(slices, cubes, vectors);
    }
    std::string GetShapeDebugStr(const gert::Shape& shape) const { return ToString(shape); }

    gert::TilingContext* context_;
    std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
    uint32_t blockDim_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_;

private:
    ge::graphStatus capability() { return IsCapable() ? ge::GRAPH_SUCCESS : ge::GRAPH_PARAM_INVALID; }
};

}  // namespace Ops::Base

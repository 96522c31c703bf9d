#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

ASCENDC_TPL_ARGS_DECL(Echo, ASCENDC_TPL_UINT_DECL(MARK, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_LIST, 10, 20, 30));

struct EchoTiling {
    int32_t words[6];
};

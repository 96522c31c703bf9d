#include "ascendc/host_api/tiling/template_argument.h"

struct RepeatTiling {
    uint32_t count;
};

ASCENDC_TPL_ARGS_DECL(Repeat, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16, ASCENDC_TPL_INPUT(0)),
                      ASCENDC_TPL_UINT_DECL(TIMES, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 4, 100, 9),
                      ASCENDC_TPL_BOOL_DECL(NEGATES, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_BOOL_SEL(NEGATES, 0, 1)));

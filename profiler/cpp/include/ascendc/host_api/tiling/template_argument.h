// Kernels that are templates. The host packs their arguments into the tiling key, and aicprof builds the
// one kernel that the key stands for.
#pragma once

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_SEL(...)  // which kernels the vendor's build makes ahead of time

#ifdef AICPROF_OPERATOR_KERNEL
#define ASCENDC_TPL_ARGS_DECL(...)
#else
#include "../../../register/template_keys.h"

// Only whole numbers are packed by their place among the declared values, so the others need none.
#define ASCENDC_TPL_DATATYPE_DECL(...) \
    ::aicprof::op::TemplateParameter   \
    {                                  \
        8, true, {}                    \
    }
#define ASCENDC_TPL_DTYPE_DECL(...)  \
    ::aicprof::op::TemplateParameter \
    {                                \
        8, false, {}                 \
    }
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_BOOL_DECL(...)   \
    ::aicprof::op::TemplateParameter \
    {                                \
        1, false, {}                 \
    }
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
    ::aicprof::op::TemplateParameter { bits, false, ::aicprof::op::declared_values({__VA_ARGS__}) }
#define ASCENDC_TPL_ARGS_DECL(op, ...) \
    [[maybe_unused]] static const auto& aicprof_template = (aicprof_templates[#op] = {__VA_ARGS__})
#define GET_TPL_TILING_KEY(...) ::aicprof::op::template_key(aicprof_template, __VA_ARGS__)
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
#endif

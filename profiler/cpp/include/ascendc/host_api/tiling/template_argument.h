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
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7
#define ASCENDC_TPL_AICORE 8
#define ASCENDC_TPL_VECTORCORE 9

#ifdef AICPROF_OPERATOR_KERNEL
// operators/template_keys.py reads the parameters and the selections from the tokens. Nothing uses them, so
// they are not compiled: `constexpr` tells pruning that they cannot act before main.
#define ASCENDC_TPL_ARGS_DECL(Name, ...) constexpr aicprof_template{aicprof_parameters(__VA_ARGS__)};
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) aicprof_type(#name, 8)
#define ASCENDC_TPL_DTYPE_DECL(name, ...) aicprof_number(#name, 8)
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_BOOL_DECL(name, ...) aicprof_number(#name, 1)
#define ASCENDC_TPL_UINT_DECL(name, ...) aicprof_index(#name, __VA_ARGS__)
#define ASCENDC_TPL_SEL(...) constexpr aicprof_selections{__VA_ARGS__};
#define ASCENDC_TPL_ARGS_SEL(...) aicprof_selection(__VA_ARGS__)
#define ASCENDC_TPL_UINT_SEL(name, ...) aicprof_ranges(#name, __VA_ARGS__)
#define ASCENDC_TPL_BOOL_SEL(name, ...) aicprof_values(#name, __VA_ARGS__)
#define ASCENDC_TPL_DTYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_DATATYPE_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_FORMAT_SEL ASCENDC_TPL_BOOL_SEL
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(name, ...) aicprof_cores_by(#name, __VA_ARGS__)
#define ASCENDC_TPL_KERNEL_TYPE_SEL(type) aicprof_cores(type)
#define ASCENDC_TPL_TILING_STRUCT_SEL(Struct) aicprof_struct(Struct)
#define ASCENDC_TPL_DETERMINISTIC_SEL(...) aicprof_values("deterministic", __VA_ARGS__)
#else
#include "../../../register/template_keys.h"

// Only whole numbers are packed by their place among the declared values, so the others need none.
#define AICPROF_TEMPLATE_PARAMETER(...) \
    ::aicprof::op::TemplateParameter { __VA_ARGS__ }
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) AICPROF_TEMPLATE_PARAMETER(#name, 8, true, {})
#define ASCENDC_TPL_DTYPE_DECL(name, ...) AICPROF_TEMPLATE_PARAMETER(#name, 8, false, {})
#define ASCENDC_TPL_FORMAT_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_KERNEL_TYPE_DECL ASCENDC_TPL_DTYPE_DECL
#define ASCENDC_TPL_BOOL_DECL(name, ...) AICPROF_TEMPLATE_PARAMETER(#name, 1, false, {})
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) \
    AICPROF_TEMPLATE_PARAMETER(#name, bits, false, ::aicprof::op::declared_values({__VA_ARGS__}))
#define ASCENDC_TPL_ARGS_DECL(Name, ...)                  \
    [[maybe_unused]] static const auto aicprof_template = \
        ::aicprof::op::declare_template(__FILE__, {__VA_ARGS__});
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::aicprof::op::template_key(aicprof_template, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
#endif

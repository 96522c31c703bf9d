"""The 310B (Atlas 200I A2), whose one core holds both the Cube unit and the Vector unit."""

from aicprof.profiler.architectures import memory_layouts
from aicprof.profiler.architectures.interface import Architecture
from aicprof.profiler.architectures.registry import register


@register(3002)
class Dav3002(Architecture):
    chip_names = {"310b": r"310b[1-4]?|dav-?(3002|m300)"}
    soc_family = "ascend310b"
    soc_subfamilies = {}

    shares_cores = True
    vector_orders_itself = True  # the vendor's guide: PipeBarrier<PIPE_V> compiles to nothing

    memories = memory_layouts.UB_AND_CUBE_MEMORIES
    copy_paths = memory_layouts.UB_PATHS | memory_layouts.CUBE_PATHS
    bank_in_group = staticmethod(memory_layouts.bank_by_address_range)
    reserved_by_select = None

    # The vendor's reference leaves these out, and its library stops at them.
    missing_calls = {
        *("CrossCoreSetFlag", "CrossCoreWaitFlag", "SyncAll", "IBSet", "IBWait", "GroupBarrier"),
        *("InitDetermineComputeWorkspace", "WaitPreBlock", "NotifyNextBlock", "SetAtomicMax", "SetAtomicMin"),
        *("GetAccVal", "GetCmpMask", "Compare into the register", "SetDeqScale", "ShiftRight with roundEn"),
        *("SetCmpMask", "CastDequant", "AddDeqRelu", "BilinearInterpolation", "GetReduceMaxMinCount"),
        *("SetSaturationFlag",),
        *("DataCopy from ND to NZ into UB", "Transpose between NCHW and NHWC"),
        *("ReduceOrder ORDER_INDEX_VALUE", "ReduceOrder ORDER_ONLY_INDEX", "ICachePreLoad"),
    }
    unlisted_calls = {
        *("Brcb", "Broadcast", "Sigmoid", "Silu", "Swish", "SwiGLU", "Gelu", "FasterGelu", "Tanh"),
        *("Erf", "Erfc", "Sin", "Cos", "Sinh", "Cosh", "Log", "Ceil", "Round", "Trunc", "Frac", "Sign"),
        *("ClampMax", "ClampMin"),
    }
    # The types that only it has are in its chip file.
    missing_types = {
        "AddRelu": ("int16",),
        "SubRelu": ("int16",),
        "AddReluCast": ("int16_to_int8",),
        "SubReluCast": ("int16_to_int8",),
        "MulAddDst": ("half_to_float",),
        "Compare": ("int32",),
        "Cast": ("int4_to_half", "half_to_int4"),
        "DataCopyPad": ("int64", "uint64", "double"),
        "SetAtomicAdd": ("int8", "bfloat16"),
    }

    count_form_uses_mask = False
    mask_writes_by_count = None
    number_mask_is_always_bits = False
    reduction_writes_masked_parts = True

    bitwise_counts_16_bits = False
    cast_int32_to_half_scales = False
    compare_orders_int32 = True
    compare_takes_partial_repeat = True
    nan_is_unequal = True
    gather_count_wraps = False
    sum_by_count_needs_scratch = True
    scalar_unit_stores_reduction = False
    softmax_has_basic_block = False

    kernel_macros = ("__CCE_AICORE__=300", "__DAV_M300__")
    cube_core_macros = ()
    vector_core_macros = ()
    total_ub_bytes = 248 * 1024
    total_l1_bytes = 1024 * 1024
    hidden_from_host_bytes = 0
    platform_settings = {
        "SoCInfo": {"cube_vector_combine": "fuse,split", "core_type_list": "AICore,VectorCore,CubeCore"},
        "AICoreMemoryRates": {"ddr_rate": 17, "l2_rate": 256},
        "AICoreintrinsicDtypeMap": {
            "Intrinsic_fix_pipe_l0c2out": "f32,s32,f16",
            "Intrinsic_data_move_l12bt": "u8,s8,f16,u16,s16,f32,s32,u32",
            "Intrinsic_mmad": "s8,f162f32,s4,bf162f32,f322f32,h322f32,s32s8s8,f16f16f16,f32f16f16,s32u8u2,"
            "f16f16u2,s32s4s4",
        },
    }

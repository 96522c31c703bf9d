"""The 910B and the 910_93 (Atlas A2 and A3), whose Cube and Vector cores are separate."""

from aicprof.profiler.architectures import memory_layouts
from aicprof.profiler.architectures.interface import Architecture, ReservedUb
from aicprof.profiler.architectures.registry import register


@register(2201)
class Dav2201(Architecture):
    # A SoC with no file of its own takes that of one with the same cores, clock and L2.
    chip_names = {
        "910b1": r"910b1?|a2|dav-?(2201|c220(-cube|-vec)?)",
        "910b2": r"910b2c?|910_938[12]",
        "910b3": r"910b3|910_9372",
        "910b4": r"910b4",
        "910_93": r"910_93(9[12])?|a3|910c",
        "910_9362": r"910_936[23]|910b4[-_]1",
    }
    soc_family = "ascend910b"
    soc_subfamilies = {"910_93": "ascend910_93"}

    shares_cores = False
    vector_orders_itself = False

    memories = memory_layouts.UB_AND_CUBE_MEMORIES
    copy_paths = memory_layouts.UB_PATHS | memory_layouts.CUBE_PATHS
    bank_in_group = staticmethod(memory_layouts.bank_by_address_range)
    reserved_by_select = ReservedUb(size_bytes=8192, written_bytes=128)

    missing_calls = ()
    unlisted_calls = ()
    missing_types = {}

    count_form_uses_mask = True
    # It sets the counter mode and the count, and then restores the mode and the mask (the vendor's
    # impl/basic_api/dav_c220).
    mask_writes_by_count = 4
    number_mask_is_always_bits = True
    reduction_writes_masked_parts = False

    bitwise_counts_16_bits = True
    cast_int32_to_half_scales = True
    compare_orders_int32 = False
    compare_takes_partial_repeat = False
    nan_is_unequal = False  # the reference's appendix on boundary values
    gather_count_wraps = True
    sum_by_count_needs_scratch = False
    scalar_unit_stores_reduction = True
    softmax_has_basic_block = True

    kernel_macros = ("__CCE_AICORE__=220", "__DAV_C220__")
    cube_core_macros = ("__DAV_CUBE__", "__DAV_C220_CUBE__")
    vector_core_macros = ("__DAV_VEC__", "__DAV_C220_VEC__")
    total_ub_bytes = 192 * 1024
    total_l1_bytes = 512 * 1024 - 128
    hidden_from_host_bytes = 256
    platform_settings = {
        "SoCInfo": {"cube_vector_combine": "split", "core_type_list": "CubeCore,VectorCore"},
        "AICoreMemoryRates": {"ddr_rate": 32, "l2_rate": 110},
        "AICoreintrinsicDtypeMap": {
            "Intrinsic_fix_pipe_l0c2out": "f32,s32,f16",
            "Intrinsic_data_move_l12bt": "u8,s8,f16,u16,s16,f32,s32,u32",
            "Intrinsic_mmad": "u32u8u8,s32s8s8,s32u8s8,f16f16f16,f32f16f16,f16f16u2,u8,s8,f162f16,f162f32,"
            "f16u2,u8s8,h322f32,f32f32f32,f322f32",
        },
    }

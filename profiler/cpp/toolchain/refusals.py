"""The calls of the vendor's reference that aicprof does not have on purpose, each with its reason."""

import re

from aicprof.profiler.base.messages import Message

_ONLY_FOR_CPU_DEBUGGING = (
    r"Gm(Alloc|Free)|ICPU_(RUN_KF|SET_TILING_KEY)|(Set)?KernelMode"
    r"|LocalTensor::(Print|ToFile)|TPipe::GetBaseAddr"
)
_ONLY_FOR_THE_950 = (
    r"(Div|Exp|Ln|Reciprocal|Rsqrt|Sqrt|SyncAll|WelfordFinalize|Sort|TopK)Config"
    r"|(Atan|Cos|Erf|Fmod|Power|Sin|Tanh)Config|Ascend(Anti|De)Quant(Config|Policy)|AscendQuantPolicy"
    r"|BroadcastTiling|(Get)?(Anti|De)?[Qq]uantize(TmpBufferFactorSize)?"
)
# A class stands for its members.
_REASONS = {
    r"Conv3D\w*|Conv3d\w*|Conv(Backprop)?(Api|Tiling)\w*": Message(
        "the library of convolutions is not modelled"
    ),
    r"HCCL|Hccl\w*|[GS]etHcclContext|Mc2\w+|OpMC2Def|OpDef::MC2": Message(
        "it calls other ranks, and only one chip is modelled"
    ),
    _ONLY_FOR_THE_950: Message("the vendor's library has it only for the 950"),
    _ONLY_FOR_CPU_DEBUGGING: Message(
        "it belongs to the vendor's CPU debugger. Build as for the chip, without ASCENDC_CPU_DEBUG"
    ),
    r"aclrtc[A-Z]\w+": Message(
        "it compiles a kernel while the program runs. Give that kernel's source to `aicprof run --launch`"
    ),
    r"ContextBuilder|KernelRunContextHolder|OpTilingRegistry": Message(
        "it tests a tiling function that CANN has built. Give the operator's folder to `aicprof run`"
    ),
    r"Matmul\w*::GetOffsetC": Message("the reference reserves it for later use"),
    r"asc_copy_gm2l1_pad[1-8](_sync)?|asc_copy_l12l0c(_sync)?|copy_matrix_cbuf_to_cc"
    r"|asc_set_l0c2gm_lrelu_alpha|set_lrelu_alpha": Message(
        "the reference does not say enough about its arguments to compute its result"
    ),
    r"asc_load_image_to_cbuf(_sync)?|load_image_to_cbuf|set_aipp_spr_\d+": Message(
        "the bits of its registers are not published. Use LoadImageToLocal with SetAippFunctions"
    ),
    r"asc_get_status|get_overflow_status": Message("overflows are not collected"),
    r"asc_get_(phy_stack_base|smmu_tag_version|sys_virtual_base)": Message(
        "it describes the system of a real chip"
    ),
    r"h(set|wait)_flag": Message("flags that are bound to a buffer are not modelled"),
}


def reason_for(name: str, owner: str = "") -> Message | None:
    """Returns why this name of CANN is refused. None if it is not. `owner` is its class or namespace."""
    member = f"{owner.rpartition('::')[2]}::{name}"
    for names, reason in _REASONS.items():
        if re.fullmatch(names, name) or re.fullmatch(names, member):
            return reason
    return None

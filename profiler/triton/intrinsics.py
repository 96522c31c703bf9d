"""The C++ for each instruction that the vendor's library uses: a call of the same intrinsic of ours.

The library packs an instruction's arguments into words. Their layout is read from its bitcode, and hivm.h
unpacks them. In a row, `a0` is the first argument, and `{t}` the type that the name ends with.
"""

import re

from aicprof.profiler.triton.library import INTRINSIC_PREFIX, LlvmSignature

CPP_TYPES = {
    "void": "void",
    "ptr": "void*",
    "half": "_Float16",
    "bfloat": "__bf16",
    "float": "float",
    "double": "double",
    "i1": "bool",
    "i1 zeroext": "bool",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"i{bits} zeroext": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}
_ELEMENTS = {
    **{"f16": "half", "bf16": "bfloat16_t", "f32": "float"},
    **{f"s{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"{letter}{bits}": f"uint{bits}_t" for letter in "ub" for bits in (8, 16, 32)},
}
_TYPE = r"(?P<type>bf16|[fsub]\d+)"
_FIXPIPE_TYPES = {  # of the result, and of L0C
    "f32": "float, float",
    "f2h": "half, float",
    "f322bf16": "bfloat16_t, float",
    "s32": "int32_t, int32_t",
    "s322f16": "half, int32_t",
    "s322s16": "int16_t, int32_t",
    "s322s8": "int8_t, int32_t",
}
_MAD_TYPES = {
    "f162f32": "float, half",
    "bf162f32": "float, bfloat16_t",
    "f322f32": "float, float",
    "s8": "int32_t, int8_t",
}

# These take the mask, so it is first given to the engine.
_VECTOR = {
    rf"V(?P<op>ADD|SUB|MUL|DIV|MAX|MIN|AND|OR)_{_TYPE}": (
        "v{op}(({t}*)a0, ({t}*)a1, ({t}*)a2, HIVM_BINARY(a3), at)"
    ),
    rf"V(?P<op>ADDS|MULS|MAXS|MINS|SHL)_{_TYPE}": (
        "v{op}(({t}*)a0, ({t}*)a1, as<{t}>(a2), HIVM_UNARY(a3), at)"
    ),
    rf"VSHR_{_TYPE}": "vshr(({t}*)a0, ({t}*)a1, as<{t}>(a2), HIVM_UNARY(a3), a4 != 0, at)",
    rf"V(?P<op>ABS|EXP|LN|REC|RELU|RSQRT|SQRT|NOT|COPY)_{_TYPE}": (
        "v{op}(({t}*)a0, ({t}*)a1, HIVM_UNARY(a2), at)"
    ),
    rf"MOVEV_{_TYPE}": "vector_dup(({t}*)a0, as<{t}>(a1), HIVM_UNARY(a2), at)",
    r"VCONV_(?P<op>[a-z0-9]+)(_1)?_v220": "vconv_{op}(a0, a1, HIVM_UNARY(a2), at)",
    rf"VCMPV_(?P<op>\w\w)_{_TYPE}": 'compare(a0, ({t}*)a1, ({t}*)a2, "{OP}", a3, at)',
    rf"VCMPVS_(?P<op>\w\w)_{_TYPE}": 'compare(a0, ({t}*)a1, as<{t}>(a2), "{OP}", a3, at)',
    rf"VSEL_{_TYPE}_1": "vsel(({t}*)a0, ({t}*)a1, a2, HIVM_BINARY(a3), bit_field(a3, 48, 2), at)",
    rf"V(?P<op>CADD|CMAX|CMIN)_{_TYPE}_order(_v220)?": (
        "v{op}(({t}*)a0, ({t}*)a1, HIVM_REDUCTION(a2), a3, at)"
    ),
    rf"V(?P<op>CGADD|CGMAX|CGMIN|CPADD)_{_TYPE}": "v{op}(({t}*)a0, ({t}*)a1, HIVM_REDUCTION(a2), 0, at)",
    rf"VGATHER_{_TYPE}": "vgather(({t}*)a0, (uint32_t*)a1, uint64_t(a2), at)",
    rf"VREDUCEv2_{_TYPE}": "vreducev2(({t}*)a0, ({t}*)a1, ({t}*)a2, HIVM_PATTERN(a3), at)",
}
_OTHERS = {
    rf"VBRCB_{_TYPE}": "vbrcb(({t}*)a0, ({t}*)a1, a2, dst_repeat(a2), bit_field(a2, 56, 8), at)",
    rf"VBS32_{_TYPE}": "vbitsort(({t}*)a0, ({t}*)a1, (uint32_t*)a2, bit_field(a3, 56, 8), at)",
    rf"VMRGSORT_{_TYPE}_V220": "merge(({t}*)a0, (uint64_t)a1, a2, a3, at)",
    r"S_VNCHWCONV_b8": "scatter_vnchwconv_b8(HIVM_LISTED(a0, a1, a2), a3, a4, at)",
    r"S_VNCHWCONV_(?P<op>b16|b32)": "scatter_vnchwconv_{op}(HIVM_LISTED(a0, a1, a2), at)",
    "MOVEVA": "set_block_addresses(8 * a0 + a1, a2, a3)",
    "MOVEMASK": "set_mask_word(a0, a1)",
    "SET_CMPMASK": "set_cmpmask(a0, at)",
    "GET_(?P<op>MAX_MIN_CNT|ACC_VAL|RSVD_CNT)": "get_{op}(at)",
    # Copies.
    r"MOV_OUT_TO_UB_ALIGN_(?P<op>b\d+)_V220": (
        "copy_gm_to_ubuf_align_{op}(a0, readable(a1, at), 0, HIVM_PADDED(a2, a3), at)"
    ),
    r"MOV_UB_TO_OUT_ALIGN_(?P<op>b\d+)_V220": (
        "copy_ubuf_to_gm_align_{op}(a0, a1, 0, HIVM_PADDED(a2, a3), at)"
    ),
    "MOV_UB_TO_UB_v220": "copy_ubuf_to_ubuf(a0, a1, uint64_t(a2), at)",
    "MOV_OUT_TO_L1_v220": "copy_gm_to_cbuf(a0, a1, uint64_t(a2), pad_t(a3), at)",
    "MOV_L1_TO_OUT_V220_CUBE": "copy_cbuf_to_gm(a0, a1, uint64_t(a2), at)",
    rf"MOV_OUT_TO_L1_MULTI_ND2NZ_{_TYPE}s?": (
        "copy_gm_to_cbuf_multi_nd2nz_b8<{t}>(a0, a1, 0, HIVM_ND(a2, a3), at)"
    ),
    "MOV_L1_TO_BT": "copy_cbuf_to_bt(a0, a1, bit_field(a2, 3, 1), AICPROF_PACKED_ROWS(uint64_t(a2)), at)",
    "MOV_L1_TO_FB_v220": "copy_cbuf_to_fbuf(a0, a1, AICPROF_PACKED_ROWS(uint64_t(a2)), at)",
    "SET_MOV_PAD_VAL": "set_mov_pad_val(a0, at)",
    # The Cube unit.
    rf"LOAD_L1_TO_L0(?P<op>[AB])_2D_V220_{_TYPE}_addr": (
        "load_cbuf_to_c{op}(({t}*)a0, ({t}*)a1, HIVM_FRACTALS(a2), 0, a3, a4, at)"
    ),
    rf"LOAD_L1_TO_L0(?P<op>[AB])_2D_TRANSPOSE_{_TYPE}": (
        "load_cbuf_to_c{op}_transpose(({t}*)a0, ({t}*)a1, HIVM_FRACTALS(a2), a2 < 0, a3, at)"
    ),
    rf"LOAD_L1_TO_L0(?P<op>[AB])_3DV2_{_TYPE}": (
        "img2colv2_cbuf_to_c{op}(({t}*)a0, ({t}*)a1, uint64_t(a2), uint64_t(a3), at)"
    ),
    rf"CREATE_CBUF_MATRIX_v2_{_TYPE}": "create_cbuf_matrix(a0, a1, uint32_t(a2), at)",
    rf"CREATE_CBUF_MATRIX_{_TYPE}_(h|ori)": "create_cbuf_matrix(a0, a1, as<uint16_t>(a2), at)",
    **{f"MAD_{name}": f"multiply<{types}>(a0, a1, a2, a3, at)" for name, types in _MAD_TYPES.items()},
    **{
        f"FIX_L0C_TO_OUT_{name}": f"fix<{types}>(a0, a1, a2, a3, at)"
        for name, types in _FIXPIPE_TYPES.items()
    },
    "SET_(?P<op>FMATRIX|FMATRIX_B|PADDING|FPC|ND_PARA|QUANT_PRE)": "set_{op}(a0, at)",
    # Order, and the scalar unit.
    "(?P<op>SET|WAIT)_FLAG_(IMM|REG)": "{op}_flag(pipe_numbered(a0), pipe_numbered(a1), a2, at)",
    "BARRIER": "pipe_barrier(pipe_numbered(a0), at)",
    "DCCI": "dcci(a0, a1, CACHELINE_ALL, at)",
    "GET_CTRL": "registers.control",
    "SET_CTRL": "set_control(a0, at)",
    "SBITSET(?P<op>[01])": "sbitset{op}(a0, a1)",
    "GET_(?P<op>BLOCK_IDX|BLOCK_NUM|SUBBLOCKID|SUBBLOCKDIM)": "get_{op}()",
    "TRAP": "trap(at)",
}


def definition_of(symbol: str, signature: LlvmSignature) -> str:
    """One that aicprof lacks stops the run where it is reached, with its name."""
    name = symbol.removeprefix(INTRINSIC_PREFIX)
    body = f'unsupported("{name}", at); __builtin_trap();'
    for table, before in ((_VECTOR, "give_mask(at); "), (_OTHERS, "")):
        for pattern, call in table.items():
            if match := re.fullmatch(pattern, name):
                fields = match.groupdict()
                op, element = fields.get("op", ""), _ELEMENTS.get(fields.get("type", ""))
                filled = call.format(op=op.lower(), OP=op, t=element)
                body = f"{before}return {filled};"
    parameters = ", ".join(
        f"[[maybe_unused]] {CPP_TYPES[kind]} a{place}" for place, kind in enumerate(signature.parameters)
    )
    return f"HIVM_INSTRUCTION({CPP_TYPES[signature.result]}, {symbol}, ({parameters}), {body})"

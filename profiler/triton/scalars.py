"""The C++ expression for each operation on scalars. In a row, `{0}` is the first operand, and `{u0}` that one
without its sign. The result is then converted to the result's type.
"""

import math

from aicprof.profiler.triton.hivm import Op, Value

TYPES = {
    **{
        "i1": "bool",
        "index": "int64_t",
        "f16": "_Float16",
        "bf16": "__bf16",
        "f32": "float",
        "f64": "double",
    },
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
    "!llvm.ptr": "char*",
}
_SYMBOLS = {"add": "+", "sub": "-", "mul": "*"}
_EXPRESSIONS = {
    **{f"arith.{name}{kind}": f"{{0}} {symbol} {{1}}" for name, symbol in _SYMBOLS.items() for kind in "if"},
    "arith.divf": "{0} / {1}",
    "arith.remf": "__builtin_fmodf({0}, {1})",
    "arith.negf": "-{0}",
    "arith.divsi": "HIVM_DIVIDED({0}, /, {1})",
    "arith.remsi": "HIVM_DIVIDED({0}, %, {1})",
    "arith.divui": "HIVM_DIVIDED({u0}, /, {u1})",
    "arith.remui": "HIVM_DIVIDED({u0}, %, {u1})",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.shli": "{0} << {1}",
    "arith.shrsi": "{0} >> {1}",
    "arith.shrui": "{u0} >> {1}",
    "arith.maxsi": "{0} > {1} ? {0} : {1}",
    "arith.minsi": "{0} < {1} ? {0} : {1}",
    "arith.maxui": "{u0} > {u1} ? {0} : {1}",
    "arith.minui": "{u0} < {u1} ? {0} : {1}",
    "arith.select": "{0} ? {1} : {2}",
    **dict.fromkeys(("arith.extf", "arith.truncf", "arith.fptosi", "arith.fptoui"), "{0}"),
    **dict.fromkeys(("arith.extsi", "arith.trunci", "arith.index_cast", "arith.sitofp"), "{s0}"),
    **dict.fromkeys(("arith.extui", "arith.index_castui", "arith.uitofp"), "{u0}"),
    "arith.bitcast": "__builtin_bit_cast({result}, {0})",
    "math.absi": "{0} < 0 ? -{0} : {0}",
    "math.absf": "__builtin_fabsf({0})",
    "math.sqrt": "__builtin_sqrtf({0})",
    "math.floor": "__builtin_floorf({0})",
    "math.ceil": "__builtin_ceilf({0})",
    "math.round": "__builtin_roundf({0})",
    "math.roundeven": "__builtin_rintf({0})",
    "math.trunc": "__builtin_truncf({0})",
    "math.copysign": "__builtin_copysignf({0}, {1})",
    "math.fma": "{0} * {1} + {2}",
    "llvm.inttoptr": "hivm::global_at({0})",
    "llvm.ptrtoint": "{0}",
    "ub.poison": "0",
    "hivm.hir.get_block_idx": "get_block_idx()",
    "hivm.hir.get_block_num": "get_block_num()",
    "hivm.hir.get_sub_block_idx": "get_subblockid()",
    "hivm.hir.get_sub_block_num": "get_subblockdim()",
    "hivm.hir.get_sys_cnt": "get_sys_cnt()",
}
_ORDERS = ("<", "<=", ">", ">=")
_UNORDERED = "__builtin_isunordered({0}, {1})"
_FLOAT_TESTS = ("{0} == {1}", "{0} > {1}", "{0} >= {1}", "{0} < {1}", "{0} <= {1}", "{0} < {1} || {0} > {1}")
_COMPARISONS = {  # by the number of the predicate
    "arith.cmpi": (
        *("{0} == {1}", "{0} != {1}"),
        *(f"{{s0}} {order} {{s1}}" for order in _ORDERS),
        *(f"{{u0}} {order} {{u1}}" for order in _ORDERS),
    ),
    "arith.cmpf": (
        *("false", *_FLOAT_TESTS, f"!{_UNORDERED}"),
        *(*(f"{_UNORDERED} || {test}" for test in _FLOAT_TESTS), _UNORDERED, "true"),
    ),
}


def name_of(value: Value) -> str:
    return f"v{value.number}"


def type_of(scalar: object) -> str | None:
    return TYPES.get(str(scalar).partition("<")[0])


def expression_of(op: Op) -> str | None:
    """None if it is no operation on scalars that is known."""
    result = type_of(op.results[0].type) if len(op.results) == 1 else None
    if result is None:
        return None
    if op.name in ("arith.constant", "llvm.mlir.constant"):
        return f"({result})({_literal(op.attributes['value'])})"
    template = _EXPRESSIONS.get(op.name)
    if op.name in _COMPARISONS:
        template = _COMPARISONS[op.name][op.attributes["predicate"]]
    if template is None:
        return None
    fields = {"result": result}
    for place, operand in enumerate(op.operands):
        name, kind = name_of(operand), type_of(operand.type) or ""
        fields[f"s{place}"] = f"-int({name})" if kind == "bool" else name
        fields[f"u{place}"] = f"u{kind}({name})" if kind.startswith("int") else name
    text = template.format(*map(name_of, op.operands), **fields)
    is_lowest_bit = result == "bool" and op.name not in (*_COMPARISONS, "arith.fptosi", "arith.fptoui")
    return f"({text}) & 1" if is_lowest_bit else f"({result})({text})"


def wide_product(op: Op) -> str:
    """The statement that gives the low and the high half of a product."""
    low, high = map(name_of, op.results)
    kind = type_of(op.operands[0].type)
    bits = 64 if kind == "int64_t" else int(str(op.operands[0].type).lstrip("ui"))
    wide = "__int128_t" if bits == 64 else "int64_t"
    sign, wide = ("", wide) if op.name == "arith.mulsi_extended" else ("u", wide.replace("int", "uint"))
    product = " * ".join(f"({wide})({sign}int{bits}_t){name_of(value)}" for value in op.operands)
    return f"{{ auto product = {product}; {low} = product; {high} = product >> {bits}; }}"


def _literal(number: float) -> str:
    if isinstance(number, int):
        return f"{number}LL" if abs(number) < 2**63 else f"{number % 2**64}ULL"
    if math.isnan(number):
        return '__builtin_nan("")'
    return f"{'-' if number < 0 else ''}__builtin_inf()" if math.isinf(number) else number.hex()

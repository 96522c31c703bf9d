"""The C++ for each function that the IR calls. Nearly all are the library's, and a few are ours."""

import re
from collections.abc import Sequence

from aicprof.profiler.triton import library
from aicprof.profiler.triton.hivm import MemrefType, Value
from aicprof.profiler.triton.intrinsics import CPP_TYPES
from aicprof.profiler.triton.scalars import name_of

# In own_functions.h. The library's printing needs the vendor's host, and its locks hide their order from us.
_OWN = {
    r"(init|finish)_debug": "",
    r"print_(scalar|\dd)_(?P<type>\w+)_(gm|ubuf)": "hivm::print<{type}>({arguments});",
    r"assert_(scalar|\dd)_(?P<type>\w+)_(gm|ubuf)": "hivm::check<{type}>({arguments});",
    r"(sync_block_)?(?P<step>lock|unlock|free_lock_var)": "hivm::{step}({arguments}, get_block_idx());",
    r"(sync_block_)?(?P<step>lock|unlock|free_lock_var)_with_subblock": (
        "hivm::{step}({arguments}, get_block_idx() * get_subblockdim() + get_subblockid());"
    ),
}


def own_call(name: str, operands: Sequence[Value]) -> str | None:
    """None if it is no function of ours. Only a function with no memref has the prefix in the IR."""
    name = name.removeprefix(library.ENTRY_PREFIX).removesuffix(".cube").removesuffix(".vector")
    for pattern, call in _OWN.items():
        if match := re.fullmatch(pattern, name):
            return call.format(arguments=", ".join(map(name_of, operands)), **match.groupdict())
    return None


def library_call(name: str, operands: Sequence[Value], results: Sequence[Value]) -> str | None:
    """None if the library has no such function. It takes each memref by its address."""
    signature = library.signature_of(name)
    if signature is None:
        return None
    # A copy is also given a padding, which only loads take. Each reduction gets a first value, needed or not.
    if name.startswith(("copy_", "reduce_")):
        operands = operands[: len(signature.parameters)]
    if len(operands) > len(signature.parameters):
        return None
    copies, given = "", []
    for place, value in enumerate(operands):
        if isinstance(value.type, MemrefType):
            copies += f"auto m{place} = {name_of(value)}; "
            given.append(f"&m{place}")
        else:
            given.append(name_of(value))
    # The compiler leaves out a last parameter that it has no use for, such as the scratch of a shift.
    given += ["0"] * (len(signature.parameters) - len(given))
    arguments = ", ".join(
        f"({CPP_TYPES[kind]}){text}" for kind, text in zip(signature.parameters, given, strict=True)
    )
    result = f"{name_of(results[0])} = " if results else ""
    call = f"{result}{library.ENTRY_PREFIX}{name}({arguments});"
    if name.startswith("vcmp"):
        call = f"hivm::begin_comparing(m2.aligned, m2.offset, m2.sizes[0]); {call} hivm::end_comparing();"
    return f"{{ {copies}{call} }}"

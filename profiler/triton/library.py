"""The vendor's functions that a kernel's IR calls, such as `vadd_1d_float`, made to run on this machine.

They come as LLVM bitcode in the compiler's wheel, and decide which instructions each operation becomes.
Here they lose their address spaces and their target. Each instruction stays a call, for intrinsics.py.
"""

import functools
import re
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.zig import ZIG, cache_folder, digest, is_whole, keep_binary, mark_used
from aicprof.profiler.cpp.instrumenting.ir import FUNCTION, parse_call
from aicprof.profiler.triton.toolchain import VERSIONS, compiler_folder

ENTRY_PREFIX = "_mlir_ciface_"
INTRINSIC_PREFIX = "hivm_"
_MODULES = ("aiv", "aic", "mix.aiv", "mix.aic")
_SYMBOL = re.compile(r"@([\w.$]+)")
_ANY_TARGET = ("-cc1", "-triple", "spir64", "-disable-llvm-passes", "-w")  # it takes every address space
_FOR_THIS_MACHINE = (
    (r" addrspace\(\d+\)| inbounds(?: nuw)?| nonnull| dereferenceable\(\d+\)| #\d+| comdat(?:\(.*?\))?", ""),
    (r",? ![\w.]+ !\d+|(?m:^;.*\n|^.*@llvm\.lifetime.*\n| +; preds.*)", ""),
    (r"addrspacecast", "bitcast"),
    (
        r"(?m)^define (?:\w+_odr |weak |internal |dso_local |hidden )*(.*\)).*\{$",
        r"define \1 alwaysinline nounwind null_pointer_is_valid {",
    ),
)


class LlvmSignature(NamedTuple):
    """LLVM's types, with `zeroext` after one that is unsigned."""

    result: str
    parameters: list[str]


class Linked(NamedTuple):
    """`missing` has what the bitcode calls and does not define."""

    bitcode: Path
    missing: dict[str, LlvmSignature]


class _Index(msgspec.Struct):
    """The text of each definition and declaration by its symbol, and that of all types."""

    definitions: dict[str, str] = {}
    declarations: dict[str, str] = {}
    types: list[str] = []


def signature_of(name: str) -> LlvmSignature | None:
    """That of a function as the IR names it. None if the library lacks it."""
    definition = _index().definitions.get(ENTRY_PREFIX + name)
    return _signature(definition.partition("\n")[0]) if definition else None


def linked(names: Iterable[str]) -> Linked:
    """These functions and all that they use, as one file in the cache."""
    index, symbols = _index(), sorted(ENTRY_PREFIX + name for name in names)
    seen = set(symbols)
    for symbol in symbols:  # it grows
        new = sorted(set(_SYMBOL.findall(index.definitions.get(symbol, ""))) - seen)
        symbols += new
        seen.update(new)
    parts = (index.definitions.get(symbol) or index.declarations[symbol] for symbol in symbols)
    text = "\n".join((*index.types, *parts))
    bitcode = cache_folder() / f"{digest(text)}.o"
    if not is_whole(bitcode):
        with tempfile.TemporaryDirectory() as folder:
            source, built = Path(folder, "library.ll"), Path(folder, "library.bc")
            source.write_text(text, "latin-1")
            _clang("-cc1", "-disable-llvm-passes", "-w", "-emit-llvm-bc", source, "-o", built)
            keep_binary(built, bitcode)
    undefined = (name for name in symbols if name not in index.definitions and not name.startswith("llvm."))
    return Linked(bitcode, {name: _signature(index.declarations[name]) for name in undefined})


@functools.cache
def _index() -> _Index:
    kept = cache_folder() / f"{digest(repr(VERSIONS), Path(__file__).read_bytes())}.json"
    try:
        mark_used(kept)
        return msgspec.json.decode(kept.read_bytes(), type=_Index)
    except (OSError, msgspec.MsgspecError):
        index = _Index()
        for module in _MODULES:
            _add(index, module)
        write_whole(kept, msgspec.json.encode(index))
        return index


def _add(index: _Index, module: str) -> None:
    """Types and texts are numbered within a module, so they get its name."""
    bitcode = compiler_folder() / "lib" / f"meta_op.{module}.bc"  # those with .c220 are another compiler's
    text = _clang(*_ANY_TARGET, "-emit-llvm", "-x", "ir", bitcode, "-o", "-").partition("\nattributes #")[0]
    text = re.sub(r'(%"?|@)(?=(?:struct|class|union|__const)\.|\.str)', rf"\1{module}.", text)
    text = re.sub(
        r"@llvm\.hivm\.([\w.]+)", lambda name: f"@{INTRINSIC_PREFIX}{name[1].replace('.', '_')}", text
    )
    for pattern, replacement in _FOR_THIS_MACHINE:
        text = re.sub(pattern, replacement, text)
    index.types += re.findall(r"(?m)^%.* = type .*", text)
    for definition in (*FUNCTION.findall(text), *re.findall(r"(?m)^@.*", text)):
        index.definitions.setdefault(_SYMBOL.findall(definition[:2000])[0], definition.replace(",, ", ", "))
    for declaration in re.findall(r"(?m)^declare .*", text):
        index.declarations.setdefault(_SYMBOL.findall(declaration)[0], declaration)


def _signature(head: str) -> LlvmSignature:
    call = parse_call(head)
    parameters = [
        parameter.split()[0] + (" zeroext" if "zeroext" in parameter else "") for parameter in call.arguments
    ]
    return LlvmSignature(call.prefix.split()[-1], parameters)


def _clang(*arguments: str | Path) -> str:
    done = subprocess.run([ZIG, "clang", *arguments], capture_output=True, encoding="latin-1", check=False)
    if done.returncode:
        raise InputError(
            Message("the compiler of the package ziglang does not work here: {reason}", reason=done.stderr)
        )
    return done.stdout

"""The vendor's functions that a kernel's IR calls, such as `vadd_1d_float`, made to run on this machine.

They come as LLVM bitcode in the compiler's wheel, and decide which instructions each operation becomes.
Here they lose their address spaces and their target. Each instruction stays a call, for intrinsics.py.
"""

import functools
import re
import subprocess
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import msgspec

from aicprof.profiler.base import progress
from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_whole
from aicprof.profiler.base.zig import ZIG, cache_folder, digest, is_whole, keep_binary, mark_used
from aicprof.profiler.cpp.instrumenting.ir import parse_call
from aicprof.profiler.triton.toolchain import VERSIONS, compiler_folder

ENTRY_PREFIX = "_mlir_ciface_"
INTRINSIC_PREFIX = "hivm_"
_MODULES = ("aiv", "aic", "mix.aiv", "mix.aic")
_SYMBOL = re.compile(r"@([\w.$]+)")
_NUMBERED = re.compile(r'(%"?|@)(?=(?:struct|class|union|__const)\.|\.str)')
_INTRINSIC = re.compile(r"@llvm\.hivm\.([\w.]+)")
_ANY_TARGET = ("-cc1", "-triple", "spir64", "-disable-llvm-passes", "-w")  # it takes every address space
_NO_SCRATCH = "@no_scratch = private constant [16 x i64] zeroinitializer"
_FOR_THIS_MACHINE = (
    (r" addrspace\(\d+\)| inbounds(?: nuw)?| nonnull| dereferenceable\(\d+\)| #\d+| comdat(?:\(.*?\))?", ""),
    (r",? ![\w.]+ !\d+|(?m:^;.*\n|^.*@llvm\.lifetime.*\n| +; preds.*)", ""),
    (r"addrspacecast", "bitcast"),
    (  # it compares a pointer with the size of UB, and ours have the address in their low 32 bits
        r"(?s)\A(define [^\n]*@_Z25is_ub_repeat_space_enough.*?)(%\d+) = ptrtoint (ptr \S+) to i64",
        r"\1%in_ub = ptrtoint \3 to i32\n  \2 = zext i32 %in_ub to i64",
    ),
    (  # the library reads the fields of a scratch buffer that it does not use, even through a null pointer
        r"store ptr %tmp_buf, ",
        "%tmp_buf.absent = icmp eq ptr %tmp_buf, null\n"
        "  %tmp_buf.readable = select i1 %tmp_buf.absent, ptr @no_scratch, ptr %tmp_buf\n"
        "  store ptr %tmp_buf.readable, ",
    ),
    # A test against the end of UB needs the address on the chip, which is the low half of ours.
    (
        r"(%[\w.]+) = icmp ugt i64 (%[\w.]+), 196608\b",
        r"\1.low = trunc i64 \2 to i32\n  \1 = icmp ugt i32 \1.low, 196608",
    ),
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
    """The module and the text of each definition and declaration by its symbol, and the text of all types.

    A kernel needs few of the texts, so each is made ready for this machine only when it is asked for.
    """

    definitions: dict[str, tuple[str, str]] = {}
    declarations: dict[str, tuple[str, str]] = {}
    types: list[str] = []


def signature_of(name: str) -> LlvmSignature | None:
    """That of a function as the IR names it. None if the library lacks it."""
    definition = _index().definitions.get(ENTRY_PREFIX + name)
    return _signature(_for_this_machine(*definition).partition("\n")[0]) if definition else None


def linked(names: Iterable[str]) -> Linked:
    """These functions and all that they use, as one file in the cache."""
    index, symbols = _index(), sorted(ENTRY_PREFIX + name for name in names)
    seen, parts = set(symbols), dict[str, str]()
    for symbol in symbols:  # it grows
        parts[symbol] = _for_this_machine(*(index.definitions.get(symbol) or index.declarations[symbol]))
        new = sorted(set(_SYMBOL.findall(parts[symbol])) - seen)
        symbols += new
        seen.update(new)
    text = "\n".join((*index.types, *parts.values()))
    bitcode = cache_folder() / f"{digest(text)}.o"
    if not is_whole(bitcode):
        with tempfile.TemporaryDirectory() as folder:
            source, built = Path(folder, "library.ll"), Path(folder, "library.bc")
            source.write_text(text, "latin-1")
            _clang("-cc1", "-disable-llvm-passes", "-w", "-emit-llvm-bc", source, "-o", built)
            keep_binary(built, bitcode)
    undefined = (name for name in symbols if name not in index.definitions and not name.startswith("llvm."))
    return Linked(bitcode, {name: _signature(parts[name]) for name in undefined})


@functools.cache
def _index() -> _Index:
    kept = cache_folder() / f"{digest(repr(VERSIONS), Path(__file__).read_bytes())}.json"
    try:
        mark_used(kept)
        return msgspec.json.decode(kept.read_bytes(), type=_Index)
    except (OSError, msgspec.MsgspecError):
        index = _Index(definitions={"no_scratch": ("", _NO_SCRATCH)})
        progress.show(Message("compiling"))
        with ThreadPoolExecutor() as pool:
            for module, text in zip(_MODULES, pool.map(_text_of, _MODULES), strict=True):
                _add(index, module, text)
        write_whole(kept, msgspec.json.encode(index))
        return index


def _text_of(module: str) -> str:
    bitcode = compiler_folder() / "lib" / f"meta_op.{module}.bc"  # those with .c220 are another compiler's
    return _clang(*_ANY_TARGET, "-emit-llvm", "-x", "ir", bitcode, "-o", "-").partition("\nattributes #")[0]


def _add(index: _Index, module: str, text: str) -> None:
    for start in re.finditer(r"\n((?:define |declare |@|%).*)", text):
        line = start[1]
        if line.startswith("%"):
            index.types.append(_for_this_machine(module, line))
            continue
        symbol = _renamed(module, f"@{_SYMBOL.findall(line)[0]}").removeprefix("@")
        if line.startswith("define "):
            body = text[start.end() : text.index("\n}", start.end())]
            index.definitions.setdefault(symbol, (module, f"{line}{body}\n}}"))
        else:
            table = index.definitions if line.startswith("@") else index.declarations
            table.setdefault(symbol, (module, line))


def _renamed(module: str, text: str) -> str:
    """Types and texts are numbered within a module, so they get its name."""
    text = _NUMBERED.sub(rf"\1{module}.", text)
    return _INTRINSIC.sub(lambda name: f"@{INTRINSIC_PREFIX}{name[1].replace('.', '_')}", text)


@functools.cache
def _for_this_machine(module: str, text: str) -> str:
    text = _renamed(module, text)
    for pattern, replacement in _FOR_THIS_MACHINE:
        text = re.sub(pattern, replacement, text)
    return text.replace(",, ", ", ")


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

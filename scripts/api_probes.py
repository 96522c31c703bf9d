"""Makes a call from each prototype of the vendor's reference, and compiles it against our headers."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from api_pages import Page, bracketed, split_outside_brackets

from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.cpp.building.preprocessing import preprocess
from aicprof.profiler.cpp.rewriting.dialect import Rewriting
from aicprof.profiler.cpp.toolchain.compiler import Compiler
from aicprof.profiler.cpp.toolchain.diagnostics import our_words
from aicprof.profiler.cpp.toolchain.refusals import reason_for
from aicprof.profiler.cpp.toolchain.sources import Purpose, Sources

# What a template's types stand for. A prototype is there if a call with one of these compiles.
_TYPES = ("half", "float", "uint32_t")
_KERNEL_HEAD = """#include "kernel_operator.h"
#include "lib/matmul_intf.h"
#include "c_api/asc_simd.h"
using namespace AscendC;
namespace probes {
using Operand = MatmulType<TPosition::GM, CubeFormat::ND, half>;
using T = half; using PrimType = half; using SrcT = half; using SrcAT = half; using SrcBT = half;
using DstT = half; using BiasT = half; using T1 = half; using CubeMsgType = CubeGroupMsgHead;
using Pool = TBufPool<TPosition::VECCALC>; using Plane = Layout<Shape<int, int>, Stride<int, int>>;
using LayoutType = Plane; template <class, class> struct AnyCallback;
"""
_HOST_HEAD = """#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"
#include "tiling/platform/platform_ascendc.h"
using half = uint16_t;
namespace ops {} namespace optiling {} namespace AscendC {}
using namespace ops; using namespace matmul_tiling; using namespace platform_ascendc; using namespace AscendC;
namespace probes {
"""
_REGISTRY_CLASSES = (
    *("OpDef", "OpParamDef", "OpAttrDef", "OpAICoreDef", "OpAICoreConfig"),
    *("OpAICPUDef", "OpHostCPUDef", "OpMC2Def"),
)
# The class whose members a folder's pages describe. Some of those folders have free functions too.
_CLASS_OF_FOLDER = {
    "LocalTensor": "LocalTensor<T>",
    "GlobalTensor": "GlobalTensor<T>",
    "TPipe": "TPipe",
    "TBuf": "TBuf<TPosition::VECCALC>",
    "TBufPool": "Pool",
    "自定义TBufPool": "Pool",
    "TQue": "TQue<TPosition::VECIN, 1>",
    "TQueBind": "TQueBind<TPosition::VECIN, TPosition::VECOUT, 1>",
    "TQueSync": "TQueSync<PIPE_S, PIPE_MTE3>",
    "LocalMemAllocator": "LocalMemAllocator<>",
    "TensorDesc": "TensorDesc<T>",
    "GroupBarrier": "GroupBarrier<PipeMode::MTE3_MODE>",
    "KfcWorkspace": "KfcWorkspace",
    "CubeResGroupHandle": "CubeResGroupHandle<CubeGroupMsgHead>",
    "Layout": "Plane",
    "TensorTrait": "TensorTrait<T, TPosition::GM, Plane>",
    "Matmul-Kernel侧接口": "Matmul<Operand, Operand, Operand> | MatmulImpl<Operand, Operand, Operand>",
    "Matmul-Tiling类": "MultiCoreMatmulTiling | BatchMatmulTiling",
    "PlatformAscendC": "PlatformAscendC",
    **{name: name for name in _REGISTRY_CLASSES},
}
# The templates whose parameters are not all numbers and types of elements, with a use of each.
_USE_OF = {
    "InitBufPool": "std::declval<TPipe&>().InitBufPool(std::declval<Pool&>(), 32, std::declval<Pool&>()), "
    "std::declval<Pool&>().InitBufPool(std::declval<Pool&>(), 32, std::declval<Pool&>())",
    "InitBuffer": "std::declval<TPipe&>().InitBuffer(std::declval<TQue<TPosition::VECIN, 1>&>(), "
    "Std::make_tuple(0, 32))",
    "Crd2Idx": "Crd2Idx(MakeCoord(0, 0), std::declval<Plane>())",
    "CreateCubeResGroup": "CreateCubeResGroup<0, int, AnyCallback, CubeMsgType>("
    "std::declval<KfcWorkspace&>(), 0, 2, 2, nullptr)",
    "Async": "Async<EngineType::AIV, GetBlockIdx>()",
    "make_tuple": "Std::make_tuple(0, 1)",
    "get": "Std::get<0>(Std::make_tuple(0, 1))",
}
_ON_THE_HOST = re.compile(r"Tiling(类|侧接口|接口|调测|\.md)|Tmp\w*Size|IsBasicBlock|原型注册|平台信息")
_ERROR = re.compile(r"(?m)^(?=.*: (?:fatal )?error: )")


class Prototype(NamedTuple):
    """`parameters` is None where there is no function to call: for a macro, a class or an operator."""

    page: Page
    text: str
    name: str
    template: list[str]
    parameters: list[str] | None


def parse(page: Page, text: str) -> Prototype:
    rest, template = text, ""
    while head := re.match(r"template *<", rest):
        template = bracketed(rest, head.end() - 1)
        rest = rest[head.end() + len(template) + 1 :].strip()
    rest = re.sub(r"__attribute__ *\(\(.*?\)\)|\[\[.*?\]\]", "", rest)
    function = re.match(r"(?P<before>[^(){}#=]*?)(?P<name>\w+) *\(", rest)
    if named := re.match(r"(?:enum class|class|struct|using|#?define) (\w+)|.*?\b(operator)\b", rest):
        return Prototype(page, text, named[1] or named[2], [], None)
    if not function:
        return Prototype(page, text, re.findall(r"\w+", rest or text)[0], [], None)
    if function["before"].endswith(">::") and text.count("template") == 1:  # that of its class
        template = ""
    has_result = re.search(r"\w", re.sub(r"__\w+__|inline|explicit|constexpr|\w+::", "", function["before"]))
    parameters = split_outside_brackets(bracketed(rest, function.end() - 1), ",") if has_result else None
    # A page gives one prototype for all chips, with an optional parameter of the template for the 950.
    taken = [part for part in split_outside_brackets(template, ",") if not ("=" in part and is_refused(part))]
    return Prototype(page, text, function["name"], taken, parameters)


def is_refused(code: str, owner: str = "") -> bool:
    """Returns whether the code uses a name that aicprof refuses."""
    return any(reason_for(word, owner) for word in re.findall(r"\w+", code))


def lacking(prototypes: Sequence[Prototype]) -> dict[int, str]:
    """Returns why our headers do not take a prototype, by its index."""
    reasons = {
        index: "no header has this name"
        for index, prototype in enumerate(prototypes)
        if prototype.parameters is None and prototype.name not in our_words()
    }
    for head, purpose in ((_KERNEL_HEAD, Purpose.PROGRAM), (_HOST_HEAD, Purpose.HOST)):
        probes = [
            (index, call)
            for index, prototype in enumerate(prototypes)
            if index not in reasons and _purpose(prototype) is purpose
            for call in _calls(prototype)
        ]
        errors = _errors(head, purpose, [call for _, call in probes]) if probes else {}
        compiled = {index for number, (index, _) in enumerate(probes) if number not in errors}
        for number, (index, _) in enumerate(probes):
            if index not in compiled:
                reasons.setdefault(index, errors[number])
    return reasons


def _purpose(prototype: Prototype) -> Purpose:
    is_for_host = _ON_THE_HOST.search(prototype.page.path.as_posix()) and "__aicore__" not in prototype.text
    return Purpose.HOST if is_for_host else Purpose.PROGRAM


def _calls(prototype: Prototype) -> list[str]:
    """Returns functions that call the prototype with its own parameters, each on one line."""
    if prototype.parameters is None:
        return []
    declared = [
        _declared(parameter, f"argument{index}")
        for index, parameter in enumerate(prototype.parameters)
        if parameter not in ("void", "...")
    ]
    parameters = ", ".join(declaration for declaration, _ in declared)
    arguments = ", ".join(name for _, name in declared)
    callees = [f"Std::{prototype.name}" if "CPP标准库" in prototype.page.path.parts else prototype.name]
    if owners := _CLASS_OF_FOLDER.get(prototype.page.path.parent.name):
        callees[:0] = (f"std::declval<{owner}&>().{prototype.name}" for owner in owners.split(" | "))
    calls = []
    for type_name in _TYPES if prototype.template else _TYPES[:1]:
        bound = [binding for parameter in prototype.template if (binding := _bound(parameter, type_name))]
        definitions = " ".join(definition for definition, _ in bound)
        template = f"<{', '.join(name for _, name in bound)}>" if bound else ""
        for callee in callees:
            body = f"using Result = decltype({callee}{template}({arguments}));"
            calls.append(f"{definitions} void probe({parameters}) {{ {body} }}")
    if prototype.template and (use := _USE_OF.get(prototype.name)):
        calls.append(f"using Result = decltype({use});")
    return calls


def _declared(parameter: str, spare_name: str) -> tuple[str, str]:
    """Returns a function's parameter without its default, and its name."""
    declaration = split_outside_brackets(parameter, "=")[0].replace("...", " ")
    if named := re.search(r"[\s*&>]\(?&?(\w+)\)? *(\[.*\])?$", declaration.removeprefix("const ")):
        return declaration, named[1]
    return f"{declaration} {spare_name}", spare_name


def _bound(parameter: str, type_name: str) -> tuple[str, str] | None:
    """Returns a definition that gives a template's parameter a value, and its name. None if it has none."""
    declaration, *defaults = split_outside_brackets(parameter.replace("...", " "), "=")
    if "enable_if" in declaration or not (named := re.fullmatch(r"(.*[\s*&])(\w+)", declaration)):
        return None
    kind, name = named[1].strip(), named[2]
    if name == "pattern" and kind == "class":
        return "using pattern = Pattern::Reduce::AR;", name
    if kind in ("typename", "class"):
        return f"using {name} = {defaults[0] if defaults else type_name};", name
    if defaults:
        return f"constexpr {kind} {name} = {defaults[0]};", name
    return f"constexpr {kind.rstrip('&')} {name}{{}};", name


def _errors(head: str, purpose: Purpose, calls: Sequence[str]) -> dict[int, str]:
    """Returns the compiler's first error for each call that has one, by its index."""
    lines = [f"namespace probe{index} {{ {call} }}" for index, call in enumerate(calls)]
    with tempfile.TemporaryDirectory() as folder:
        source, plain = (
            Path(folder, "probes.asc" if purpose is Purpose.PROGRAM else "probes.cpp"),
            Path(folder, "plain.cpp"),
        )
        source.write_text(head + "\n".join([*lines, "}\n"]), "utf-8")
        (unit,) = preprocess(Sources((source,), purpose=purpose), {}, load_chip("910b1"))
        plain.write_bytes(Rewriting(unit, {}, ()).text.encode("latin-1"))
        options = "-c", "-O0", "-w", "-ferror-limit=0", "-fno-spell-checking", "-fno-caret-diagnostics"
        outcome = Compiler().run(*options, plain, "-o", Path(folder, "plain.o"))
    errors: dict[int, str] = {}
    for error in _ERROR.split(outcome.diagnostics)[1:]:
        line = re.search(rf"{re.escape(source.name)}:(\d+):", error)
        if not line or int(line[1]) <= head.count("\n"):
            raise SystemExit(f"the headers do not compile:\n{error}")
        errors.setdefault(int(line[1]) - head.count("\n") - 1, error.splitlines()[0].partition("error: ")[2])
    return errors

"""Turns what only the vendor's compiler understands into C++, and puts `-D` values into constants.

It works after preprocessing, so that headers, macros and `#if` need no care.
"""

import re
from collections.abc import Collection, Mapping

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message
from aicprof.profiler.cpp.rewriting.defines import replace_constants
from aicprof.profiler.cpp.rewriting.edits import Edits
from aicprof.profiler.cpp.rewriting.launches import opens_launch, rewrite_launch
from aicprof.profiler.cpp.rewriting.sequences import retype_packs
from aicprof.profiler.cpp.rewriting.tokens import ANGLE_DEPTH, LAUNCHER, Unit

# A mix is the arguments of `only_asked`: the Cube and Vector cores of a block, and whether the kernel is
# declared for one kind of core alone.
_UNSPECIFIED_MIX = "0, 0"
_MIX_OF_QUALIFIER = {"__vector__": "0, 1, true", "__cube__": "1, 0, true"}
_MIX_OF_ATTRIBUTE = {"aiv": _MIX_OF_QUALIFIER["__vector__"], "aic": _MIX_OF_QUALIFIER["__cube__"]}
_MIX_OF_TASK_TYPE = {
    "AIV_ONLY": _MIX_OF_QUALIFIER["__vector__"],
    "VECTORCORE": _MIX_OF_QUALIFIER["__vector__"],
    "AIC_ONLY": _MIX_OF_QUALIFIER["__cube__"],
    "MIX_AIV_1_0": "0, 1",
    "MIX_AIC_1_0": "1, 0",
    "MIX_AIC_1_1": "1, 1",
    "MIX_AIC_1_2": "1, 2",
    "AICORE": _UNSPECIFIED_MIX,
    # These say something only to a 310P.
    "MIX_AICORE": _UNSPECIFIED_MIX,
    "MIX_VECTOR_CORE": _UNSPECIFIED_MIX,
}
TASK_TYPE_SETTING = (
    "AICPROF_KERNEL_TYPE"  # the name with which -D gives the type of kernels that declare none
)
_SPACES = {"__ubuf__": "UB", "__cbuf__": "L1", "__ca__": "L0A", "__cb__": "L0B", "__cc__": "L0C"}
_WORKSPACE = "__kfc_workspace__"
_BUILT_IN_QUERIES = ("get_block_idx", "get_block_num", "get_subblockid", "get_subblockdim")


class Rewriting:
    """`text` is the unit as plain C++, and `replaced` are those of the `constants` that it declares.

    `by_name` are the kernels that are launched with ACLRT_LAUNCH_KERNEL. `task_type`, such as `AIV_ONLY`, is
    for those that declare none. `mixes` has the Cube and Vector cores of each kernel: both are 0 if it
    declares none, and it is None if only the compiler can work them out.
    """

    def __init__(
        self, unit: Unit, constants: Mapping[str, str], by_name: Collection[str], task_type: str = ""
    ) -> None:
        self._unit, self._words, self._by_name = unit, unit.words, by_name
        self._edits = edits = Edits(unit)
        self._is_operator = LAUNCHER in unit.words
        self._default_mix = _mix_of_task_type(task_type) if task_type else _UNSPECIFIED_MIX
        self.replaced: set[str] = set()
        self.mixes: list[tuple[int, int] | None] = []
        for index, word in enumerate(unit.words):
            if word == "__global__":
                self._rewrite_kernel(index)
            elif word in _MIX_OF_QUALIFIER or word == _WORKSPACE:
                edits.erase(index, index + 1)
            elif word in ("__mix__", "KERNEL_TASK_TYPE_DEFAULT"):
                edits.erase(index, unit.past(index + 1))
            elif opens_launch(unit, index):
                rewrite_launch(unit, index, edits)
            elif word == "aicore":
                self._erase_aicore_qualifier(index)
            elif word in _SPACES:
                self._rewrite_address_space(index)
            elif word == "template":
                self._erase_specialisation_by_space(index)
            elif word in _BUILT_IN_QUERIES:
                self._erase_host_declaration(index)
            elif word in ("noinline", "__noinline__"):
                self._rewrite_noinline(index)
            elif word in ("constexpr", "const") and constants:
                self.replaced |= replace_constants(unit, index, constants, edits)
        retype_packs(unit, edits)
        self.text = edits.applied()

    def _erase_aicore_qualifier(self, index: int) -> None:
        if self._unit.has(index - 1, "[", "aicore", "]"):
            self._edits.erase(index - 1, index + 2)
        elif self._unit.has(index - 3, "[", "host", ",", "aicore", "]"):
            self._edits.erase(index - 3, index + 2)

    def _erase_specialisation_by_space(self, index: int) -> None:
        """Types have no space here, so `template <class T> struct plain<__gm__ T>` is no specialisation."""
        head = [word for word in self._words[index : index + 12] if word not in _SPACES]
        match head:
            case ["template", "<", _, name, ">", "struct" | "class", _, "<", argument, ">", "{", *_]:
                if argument == name:
                    self._edits.erase(index, self._unit.past(self._unit.head_end(index)))

    def _erase_host_declaration(self, index: int) -> None:
        """The vendor's compiler takes `uint32_t get_block_idx();` for another function than its own."""
        start = self._unit.declaration_start(index)
        if (
            start == index - 1
            and self._words[start].endswith("_t")
            and self._unit.has(index + 1, "(", ")", ";")
        ):
            self._edits.erase(start, index + 4)

    def _rewrite_kernel(self, index: int) -> None:
        """Makes a kernel's definition begin by telling the runtime its name and its mix."""
        unit, words, edits = self._unit, self._words, self._edits
        start, brace = unit.declaration_start(index), unit.head_end(index)
        edits.erase(index, index + 1)
        if self._is_operator and unit.has(start, "extern", '"C"'):  # it may be named div, or asinh
            edits.erase(start, start + 2)
        if not unit.has(brace, "{"):
            return
        mix = self._mix(start, brace)
        numbers = re.fullmatch(r"(\d), ?(\d)(, true)?", mix)
        self.mixes.append((int(numbers[1]), int(numbers[2])) if numbers else None)
        edits.instead[brace] = f"{{ if (::aicprof::only_asked(__func__, {mix})) return;"
        if _WORKSPACE in words[index:brace]:
            after_qualifier = range(words.index(_WORKSPACE, index), brace)
            workspace = next(words[at] for at in after_qualifier if words[at + 1] in (",", ")"))
            edits.instead[brace] += f" ::AscendC::SetSysWorkspace({workspace});"
        names_in_head = {words[at] for at in range(index, brace) if words[at + 1] == "("}
        for name in names_in_head.intersection(self._by_name):
            edits.instead[unit.past(brace) - 1] = (
                f'}} extern "C" void aicprof_launch_{name}(const ::aicprof::NamedLaunch& given) '
                f"{{ ::aicprof::launch_named<{unit.tokens[index].line_id}, {name}>(given, {name}); }}"
            )

    def _mix(self, start: int, brace: int) -> str:
        """Returns the mix of the kernel that starts there. The last one that is named counts."""
        unit, words = self._unit, self._words
        end = unit.past(brace)
        own_words = words if words.count("__global__") == 1 else words[brace:end]
        uses_matmul_server = "aicprof_connection" in own_words
        mix = _MIX_OF_TASK_TYPE["MIX_AIC_1_2"] if uses_matmul_server else self._default_mix
        # A launcher may name the mix that a tiling key selects.
        launcher = range(words.index(LAUNCHER), len(words)) if self._is_operator else ()
        for at in (*range(start, end), *launcher):
            if words[at] in _MIX_OF_QUALIFIER:
                mix = _MIX_OF_QUALIFIER[words[at]]
            elif words[at] in _MIX_OF_ATTRIBUTE and unit.has(at - 3, "__attribute__", "(", "("):
                mix = _MIX_OF_ATTRIBUTE[words[at]]
            elif words[at] == "__mix__":
                mix = unit.spelling(at + 2, unit.past(at + 1) - 1)
            elif words[at] == "KERNEL_TASK_TYPE_DEFAULT":
                closing = unit.past(at + 1) - 1
                mix = _mix_of_task_type(words[closing - 1], unit.tokens[at].location)
        return mix

    def _rewrite_address_space(self, index: int) -> None:
        """Lets a cast to a pointer such as `__ubuf__ T*` take an address on the chip, and places an array."""
        words, edits = self._words, self._edits
        space = f"::aicprof::Space::{_SPACES[words[index]]}"
        edits.erase(index, index + 1)
        start, end = self._qualified_type(index)
        opener, closer, is_pointer = words[start - 1], words[end], words[end - 1] == "*"
        if is_pointer and opener == "<" and words[start - 2] == "reinterpret_cast":
            edits.instead[start - 2] = "::aicprof::pointer_cast"
            edits.instead[start - 1] = f"<{space}, "
        elif is_pointer and opener == "(" and closer == ")":
            if self._is_cast(start - 1, end):
                edits.instead[end] = f")(::aicprof::Pointer<{space}>)"
        elif opener in (";", "{", "}") and closer == "[" and "*" not in words[index:end]:
            self._place_array(index, end, space)

    def _qualified_type(self, qualifier: int) -> tuple[int, int]:
        """Returns the start and the end of the type around a qualifier, with any name that it declares."""
        words = self._words
        start, end, angles = qualifier, qualifier + 1, 0
        while words[start - 1] in ("const", "volatile"):
            start -= 1
        while end < len(words) - 1 and (angles or words[end] not in ("(", ")", "[", ">", ";", ",", "=", "{")):
            angles += ANGLE_DEPTH.get(words[end], 0)
            end += 1
        return start, end

    def _is_cast(self, opening: int, closing: int) -> bool:
        """Returns whether a type in these brackets is a cast, and not a parameter or what `sizeof` takes."""
        before = self._words[opening - 1]
        after = self._words[closing + 1] if closing + 1 < len(self._words) else ";"
        follows_a_name = before == ">" or (before.isidentifier() and before != "return")
        return not follows_a_name and after not in (";", "{", ",", ")", ">", "const")

    def _place_array(self, qualifier: int, bracket: int, space: str) -> None:
        """Turns `__ubuf__ T name[n];` into `auto& name = array_in<space, T[n]>(id);`."""
        words, token = self._words, self._unit.tokens[qualifier]
        end = bracket
        while words[end] == "[":
            end = self._unit.past(end)
        if words[end] != ";":
            raise InputError(
                Message("declare each {qualifier} array by itself, and with no values", qualifier=token.text),
                token.location,
            )
        name = bracket - 1
        array_id = token.line_id << 8 | qualifier % 256  # a line may declare several
        self._edits.instead[qualifier] = f"auto& {words[name]} = ::aicprof::array_in<{space}, "
        self._edits.instead[name] = ""
        self._edits.instead[end] = f">({array_id}u);"

    def _rewrite_noinline(self, index: int) -> None:
        """Makes the function say when it is entered and left. It may be defined after this declaration."""
        unit, words = self._unit, self._words
        if words[index] == "__noinline__" and words[index - 1] not in ("(", ",", "::"):
            self._edits.instead[index] = "__attribute__((noinline))"
        start, end = unit.declaration_start(index), unit.head_end(index)
        bodies = [end] if unit.has(end, "{") else _later_bodies(unit, _function_name(unit, start, end), end)
        if len(bodies) == 1 and {"constexpr", "__global__"}.isdisjoint(words[start:end]):
            self._edits.instead[bodies[0]] = "{ ::aicprof::NotInlined aicprof_call_;"


def _mix_of_task_type(task_type: str, location: Location = NOWHERE) -> str:
    if mix := _MIX_OF_TASK_TYPE.get(task_type.removeprefix("KERNEL_TYPE_")):
        return mix
    message = Message(
        "{task_type} is not a supported type of kernel: use AIV_ONLY, AIC_ONLY, MIX_AIC_1_1 or MIX_AIC_1_2",
        task_type=task_type,
    )
    raise InputError(message, location)


def _function_name(unit: Unit, start: int, end: int) -> str:
    """Returns the name of the function that these tokens declare."""
    at = start
    while at < end:
        if not unit.has(at + 1, "("):
            at += 1
        elif unit.words[at] in ("__attribute__", "decltype"):
            at = unit.past(at + 1)
        else:
            break
    return unit.words[at]


def _later_bodies(unit: Unit, name: str, after: int) -> list[int]:
    """Returns the opening brace of each function of that name that is defined after that index."""
    braces = []
    for at in range(after, len(unit.words)):
        if not unit.has(at, name, "("):
            continue
        result_type, brace = unit.words[unit.declaration_start(at) : at], unit.head_end(at)
        is_call = not result_type or {"=", "return", ".", "->", "if", "for", "while"} & {*result_type}
        if unit.has(brace, "{") and not is_call:
            braces.append(brace)
    return braces

"""Counts the scalar unit's work in clang's optimised IR, the nearest thing to what the chip runs.

Only instructions on the user's own lines count. Each stretch of them between two calls or branches gets a
description, and a call that tells the runtime each time that it runs. The text is Latin-1.
"""

import functools
import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable

Place = tuple[tuple[str, int], ...]  # a file and a line, then those at which it was inlined

_CLASSES = {
    opcode: name
    for name, opcodes in {
        "integer": "add sub and or xor shl lshr ashr icmp select smin smax umin umax abs ctpop ctlz cttz",
        "multiply": "mul",
        "divide": "sdiv udiv srem urem fdiv frem sqrt",
        "float": "fadd fsub fmul fneg fcmp fptosi fptoui sitofp uitofp fpext fptrunc "
        "fabs minnum maxnum fmuladd",
        "load": "load",
        "store": "store",
        "branch": "br switch",
    }.items()
    for opcode in opcodes.split()
}
# numbers.h converts a half in many instructions, and the chip in one. Each conversion has one fmul or fcmp.
_IN_A_CONVERSION, _CONVERSIONS = ("fmul", "fcmp", "load"), "include/aicprof/numbers.h"
_ENDS = ("br", "switch", "ret", "call", "invoke", "unreachable", "resume", "indirectbr", "callbr")
_INSTRUCTION = re.compile(r'  (?:%(?:"[^"]*"|\S+) = )?(?:(?:must|no)?tail )?(\w+) ?(.*)')
_NODE = re.compile(r"^(!\d+) = (?:distinct )?!DI\w+\((.*)\)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,]*)')
_POINTER = re.compile(r", ptr (%[\w.]+), align")


def counted(ir: str, is_users: Callable[[str], bool]) -> str:
    place_of, texts = _places(ir, is_users), dict[str, int]()

    def description(counts: dict[Place, Counter[str]]) -> str:
        return f"ptr @aicprof.work.{texts.setdefault(json.dumps([*counts.items()]), len(texts))}"

    # Our calls stand on the user's line too, so that a loop that is stopped in one of them has a line.
    lines, stretch, at = list[str](), defaultdict[Place, Counter[str]](Counter), ""
    for line in ir.split("\n"):
        if match := _INSTRUCTION.fullmatch(line):
            opcode, rest = match.groups()
            if opcode == "call" and (intrinsic := re.search(r"@llvm\.(\w+)", rest)):
                opcode = intrinsic[1]
            node = re.search(r"!dbg (!\d+)", rest)
            place = place_of(node[1], opcode in _IN_A_CONVERSION) if node else ()
            if node and place and (name := _class_of(opcode, rest)):
                stretch[place]["compare" if opcode == "fcmp" and place_of(node[1], False) else name] += 1
                at = node[0]
                if name in ("load", "store") and (pointer := _POINTER.search(rest)):
                    miss = description({place: Counter(miss=1)})
                    lines.append(f"  call void @aicprof_reach(ptr {pointer[1]}, {miss}), {at}")
            if opcode in _ENDS and stretch:
                lines.append(f"  call void @aicprof_count({description(stretch)}), {at}")
                stretch.clear()
        lines.append(line)
    lines += [f"declare void @aicprof_{each} nonlazybind" for each in ("count(ptr)", "reach(ptr, ptr)")]
    for text, number in texts.items():  # as `Work` in runtime_work.cpp
        array, spelt = f"[{len(text) + 1} x i8]", text.replace("\\", "\\5C").replace('"', "\\22")
        lines.append(
            f'@aicprof.work.{number} = private global {{i32, {array}}} {{i32 0, {array} c"{spelt}\\00"}}'
        )
    return "\n".join([*lines, ""])


def _class_of(opcode: str, rest: str) -> str | None:
    if opcode == "getelementptr":  # a constant offset is a part of the load or store
        return "integer" if re.search(r", i\d+ %", rest) else None
    if opcode == "br" and rest.startswith("label"):
        return None
    if opcode[1:] in ("div", "rem") and opcode[0] in "su" and re.search(r", -?\d+(,|$)", rest):
        return "multiply"  # which is how a compiler divides by a constant
    return _CLASSES.get(opcode)


def _places(ir: str, is_users: Callable[[str], bool]) -> Callable[[str, bool], Place]:
    """From the name of a location's node to its place, which is empty unless its own line is the user's."""
    nodes = dict(_NODE.findall(ir))

    @functools.cache
    def fields(node: str) -> dict[str, str]:
        return dict(_FIELD.findall(nodes[node]))

    @functools.cache
    def file_of(scope: str) -> str:
        file = fields(fields(scope)["file"])
        path = posixpath.join(file["directory"][1:-1], file["filename"][1:-1]).encode("latin-1")
        unescaped = re.sub(
            rb"\\(\\|\w\w)", lambda each: b"\\" if each[1] == b"\\" else bytes.fromhex(each[1].decode()), path
        )
        return unescaped.decode(errors="surrogateescape")

    @functools.cache
    def chain(node: str) -> Place:
        own = fields(node)
        return (
            (file_of(own["scope"]), int(own["line"])),
            *(chain(own["inlinedAt"]) if "inlinedAt" in own else ()),
        )

    @functools.cache
    def place(node: str, may_convert: bool) -> Place:
        frames = chain(node)
        while may_convert and frames[1:] and frames[0][0].endswith(_CONVERSIONS):
            frames = frames[1:]
        own = tuple(each for each in frames if each[1] and is_users(each[0]))
        return own if own[:1] == frames[:1] else ()

    return place

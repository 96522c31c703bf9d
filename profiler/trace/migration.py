"""Brings the profile of an older trace up to the present format."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from aicprof.profiler.base.limits import INSTRUCTIONS
from aicprof.profiler.base.messages import Message
from aicprof.profiler.chips.files import readable_figures
from aicprof.profiler.model.chip import MODEL
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.hardware import Memory, Pipe
from aicprof.profiler.model.kinds import Kind, Role
from aicprof.profiler.model.program import Instructions
from aicprof.profiler.model.scalar_work import WorkDone
from aicprof.profiler.model.table import Bools
from aicprof.profiler.trace.damage import Damage
from aicprof.profiler.trace.encoding import table_of
from aicprof.profiler.trace.integrity import check_range
from aicprof.profiler.trace.saved_code import saved_code

_BY_NAME = {kind.op: kind for kind in Kind if kind >= Kind.SCALAR}
_BY_PIPE = {Pipe.V: Kind.VECTOR, Pipe.M: Kind.CUBE}


def with_readable_chip(saved: Raw | bytes) -> Raw | bytes:
    """Returns the profile with today's keys in its chip. An older one lacks some, and has retired ones."""
    profile = msgspec.json.decode(saved, type=dict[str, Raw])
    chip = msgspec.json.decode(profile.get("chip", b"null"), type=dict[str, Any] | None)
    if chip is None or chip.get("model") == MODEL:
        return saved
    return msgspec.json.encode(profile | {"chip": readable_figures(chip)})


class _FlatBlock(Struct):
    kind: int
    index: int
    start: int
    stop: int
    buffers: list[int]


class _SavedOperand(Struct):
    buffer: int


class _SavedForm(Struct):
    operands: list[_SavedOperand] = []


class _SavedBuffer(Struct):
    memory: Memory


class _FlatProgram(Struct):
    """What is read of a program of version 2."""

    launches: list[dict[str, Any]]
    instructions: dict[str, Any]
    forms: list[_SavedForm]
    buffers: list[_SavedBuffer]
    warm_l2: bool
    work_done: dict[str, Any] | None = None

    @property
    def has_address(self) -> Bools:
        in_gm = {index for index, buffer in enumerate(self.buffers) if buffer.memory is Memory.GM}
        return np.array(
            [any(operand.buffer in in_gm for operand in form.operands) for form in self.forms], bool
        )


def from_version_2(saved: Raw | bytes, path: Path) -> Raw | bytes:
    """Returns the profile in the format of version 3.

    Version 2 had one table of the instructions of all blocks, and one of the scalar work before them.
    Its L2 was either warm or cold.
    """
    profile = msgspec.json.decode(saved, type=dict[str, Raw])
    if (program := msgspec.json.decode(profile.get("program", b"null"), type=dict[str, Raw] | None)) is None:
        return saved
    flat = msgspec.json.decode(profile["program"], type=_FlatProgram)
    instructions, done = table_of(Instructions, flat.instructions), table_of(WorkDone, flat.work_done or {})
    by_launch = [msgspec.convert(launch.get("blocks"), list[_FlatBlock]) for launch in flat.launches]
    ranges = [(block.start, block.stop) for blocks in by_launch for block in blocks]
    check_range("instructions.form", instructions.form, len(flat.forms))
    check_range("work_done.instruction", done.instruction, len(instructions))
    check_range(Message("a block's range"), ranges, len(instructions) + 1)
    INSTRUCTIONS.check(sum(abs(stop - start) for start, stop in ranges), path)
    tables, has_address = CodeTables(), flat.has_address

    def with_code(block: _FlatBlock) -> dict[str, Any]:
        own = instructions.take(slice(block.start, block.stop))
        work = done.take(slice(*done.instruction.searchsorted((block.start, block.stop))))
        work = work.shifted(-block.start, "instruction")
        code, addresses = tables.add(own.form, own.gm_offset, work, has_address)
        return msgspec.structs.asdict(block) | {"code": code, "addresses": addresses}

    launches = [
        launch | {"blocks": [*map(with_code, blocks)]}
        for launch, blocks in zip(flat.launches, by_launch, strict=True)
    ]
    retired = ("instructions", "work_done", "warm_l2")
    folded = {name: value for name, value in program.items() if name not in retired} | {
        "l2": "warm" if flat.warm_l2 else "cold",
        "launches": launches,
        "codes": [*map(saved_code, tables.codes)],
        "addresses": [*map(saved_code, tables.addresses)],
        "counts_work": flat.work_done is not None,
    }
    return msgspec.json.encode(profile | {"program": folded})


def from_version_1(saved: Raw) -> bytes:
    """Returns the profile in the format of version 2.

    Version 1 knew an instruction's kind only by its name, and used three fields for several things.
    """
    profile = msgspec.json.decode(saved, type=dict[str, Raw])
    source = msgspec.json.decode(profile.get("source", b"{}"), type=dict[str, Any])
    if source.get("format") == "aicprof":  # the timing model had no number yet
        profile["source"] = Raw(msgspec.json.encode(source | {"model": 1}))
    if (program := msgspec.json.decode(profile.get("program", b"null"), type=dict[str, Raw] | None)) is None:
        return msgspec.json.encode(profile)
    try:
        forms = [*map(_form, msgspec.json.decode(program["forms"], type=list[dict[str, Any]]))]
        kinds = {(form["op"], form.get("location", "")): form["kind"] for form in forms}
        labels = msgspec.json.decode(profile["labels"], type=dict[str, list[Any]])
        names = (str(name).partition(" ")[0] for name in labels["name"])  # as in `SetFlag V_MTE3`
        calls = zip(names, labels["location"], strict=True)
        labels["kind"] = [_BY_NAME.get(name) or kinds[name, location] for name, location in calls]
    except (KeyError, TypeError) as error:
        raise Damage(Message("its instructions are damaged: {error}", error=error)) from error
    return msgspec.json.encode(profile | {"labels": labels, "program": program | {"forms": forms}})


def _form(old: dict[str, Any]) -> dict[str, Any]:
    kind = _BY_NAME.get(old["op"]) or _BY_PIPE.get(old["pipe"], Kind.COPY)
    renamed = {"variant": "path" if kind is Kind.COPY or old["op"] == "DataCopy" else "dtype"}
    if kind is Kind.SCALAR:
        renamed = {"repeats": "misses"}
    elif kind.role is Role.MARK:
        renamed = {"variant": "label", "elements": "cycles"}
    return {renamed.get(name, name): value for name, value in old.items()} | {"kind": kind}

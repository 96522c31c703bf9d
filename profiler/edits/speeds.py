"""The parts of a chip that can set a kernel's time, and the same chip with one of them faster."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.model.chip import Chip, Figures
from aicprof.profiler.model.hardware import Pipe

Group = TypeVar("Group", bound=Figures)


class Part(StrEnum):
    """Each figure of a chip that costs time belongs to one part. A pipe stands for its throughput."""

    S = "S"
    MTE2 = "MTE2"
    MTE1 = "MTE1"
    V = "V"
    M = "M"
    FIX = "FIX"
    MTE3 = "MTE3"
    MEMORY = "memory"  # the bandwidth of L2 and HBM, which all cores share
    SAME_ADDRESS = "same-address"  # the turns that cores take at one line of global memory
    COPY_LATENCY = "copy-latency"
    SYNC_LATENCY = "sync-latency"  # of Vector and Cube results, flags and barriers
    START_UP = "start-up"
    HOST = "host"

    @classmethod
    def of(cls, pipe: Pipe) -> "Part":
        return cls[pipe.name]

    @property
    def pipe(self) -> Pipe | None:
        return Pipe.__members__.get(self.name)


@dataclass(frozen=True)
class SpeedUp(Change):
    """Supposes that a part of the editor's chip is `factor` times as fast."""

    part: Part
    factor: float

    def apply(self, editor: Editor) -> Change:
        editor.chip = faster(editor.chip, self.part, self.factor)
        return self

    @property
    def words(self) -> Message:
        return Message("Suppose that {part} is {factor:g} times as fast.", part=self.part, factor=self.factor)


def faster(chip: Chip, part: Part, factor: float) -> Chip:
    """The chip with this part `factor` times as fast."""

    def shorter(group: Group, *times: str) -> Group:
        return replace(group, **{name: getattr(group, name) / factor for name in times})

    match part:
        case Part.MEMORY:
            hbm = replace(shorter(chip.hbm, "request_ns"), reached_gb_s=chip.hbm.reached_gb_s * factor)
            hbm = replace(hbm, rated_gb_s=hbm.rated_gb_s * factor)
            return replace(chip, hbm=hbm, l2=replace(chip.l2, gb_s=chip.l2.gb_s * factor))
        case Part.SAME_ADDRESS:
            turns = chip.lines.turns and shorter(chip.lines.turns, "read_cycles", "write_cycles")
            return replace(chip, lines=replace(shorter(chip.lines, "turn_cycles"), turns=turns))
        case Part.COPY_LATENCY:
            paths = {name: shorter(path, "latency_ns") for name, path in chip.paths.items()}
            return replace(chip, paths=paths, hbm=shorter(chip.hbm, "latency_ns"))
        case Part.SYNC_LATENCY:
            return replace(
                chip,
                vector=shorter(chip.vector, "latency_cycles"),
                cube=shorter(chip.cube, "latency_cycles"),
                scalar=shorter(chip.scalar, "barrier_cycles", "wake_cycles", "flag_cycles"),
                task=shorter(chip.task, "cross_core_ns", "triton_flag_ns"),
            )
        case Part.START_UP:
            task = shorter(chip.task, "start_ns", "per_core_ns", "per_peer_ns", "prologue_ns")
            cold = shorter(task.cold, "start_ns", "per_core_ns", "prologue_ns")
            fetch = shorter(task.fetch, "kib_ns", "peer_kib_ns", "mixed_ns")
            return replace(chip, task=replace(task, cold=cold, fetch=fetch))
        case Part.HOST:
            if chip.host is None:
                return chip
            host = shorter(chip.host, "call_ns", "launch_ns", "allocate_ns", "dispatch_ns", "copy_ns")
            return replace(chip, host=replace(host, copy_gb_s=host.copy_gb_s * factor))
        case _:
            speed = chip.supposed.speed | {part.name: chip.speed(part.pipe) * factor}
            return replace(chip, supposed=replace(chip.supposed, speed=speed))

"""What one call leaves in a core for later calls.

Each block starts with fresh registers. modes.py has the few that a later kernel finds as they were left.
"""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.recording.dtypes import DType
from aicprof.profiler.recording.modes import LeftOn, Mode
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.sites import Site
from aicprof.profiler.recording.state.cube_registers import CubeRegisters
from aicprof.profiler.recording.state.store import StateStore
from aicprof.profiler.recording.state.vector_registers import ResultRegisters, VectorRegisters

FULL_MASK = 2**128 - 1
_LAST_FREE_CROSS_CORE_ID = 10  # SyncAll takes higher ones


class Atomic(NamedTuple):
    """How copies to global memory combine their data with what is there."""

    combine: np.ufunc
    dtype: DType


@dataclass
class Registers:
    set_at: MutableMapping[Mode, Site]  # the modes that this block has set
    left_on: MutableMapping[tuple[CoreKind, Mode], LeftOn]  # those that earlier kernels have left
    vector: VectorRegisters
    cube: CubeRegisters
    parent: str = ""  # the user's call, while the instructions that it consists of are recorded
    mask: int = FULL_MASK
    mask_counts: bool = False  # whether `mask` is a number of elements, and not a bit for each
    mask_left_by: str = ""  # the call whose own steps have left a mask that is not known
    mask_is_kept: bool = False  # whether the latest call took `mask` as it found it, and did not set it
    atomic: Atomic | None = None
    atomic_combine: np.ufunc = np.add  # it stays while copies are not atomic
    pad_bytes: bytes | None = None
    hf32: bool = False
    hf32_ties_to_zero: bool = False
    results: ResultRegisters = field(default_factory=ResultRegisters)
    cross_core_ids: dict[int, Site] = field(default_factory=dict)  # the kernel's own
    sync_all_ids: set[int] = field(default_factory=set)  # those that SyncAll takes on the chip

    @classmethod
    def kept_in(cls, store: StateStore) -> Self:
        return store.record(
            "registers",
            cls,
            set_at=store.mapping("modes set"),
            left_on=store.mapping("modes left on"),
            vector=store.record("vector registers", VectorRegisters),
            cube=store.record("cube registers", CubeRegisters, feature_maps=store.mapping("feature maps")),
        )

    def check_left(self, report: Reporter) -> None:
        """Reports what a block should not leave behind as it ends."""
        if self.mask_counts and "mask_counts" in self.set_at:
            message = Message("The mask is still in counter mode when the block ends.")
            advice = Message("Call SetMaskNorm after its last use.")
            report("discouraged", message, advice, "SetMaskCount", at=self.set_at["mask_counts"])
        if self.atomic and "atomic" in self.set_at:
            message = Message("Copies to global memory are still atomic when the block ends.")
            advice = Message("Call SetAtomicNone after the last of them.")
            report("discouraged", message, advice, "SetAtomicAdd", at=self.set_at["atomic"])
        for flag_id in self.sync_all_ids & self.cross_core_ids.keys():
            message = Message(
                "SyncAll uses the flag {id} between cores too, so one may take the other's set.", id=flag_id
            )
            advice = Message("Use the ids 0 to {last}.", last=_LAST_FREE_CROSS_CORE_ID)
            report("discouraged", message, advice, "SyncAll", at=self.cross_core_ids[flag_id])

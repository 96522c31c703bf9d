"""The questions that the profiler asks of an architecture."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message


class ReservedUb(NamedTuple):
    """The top of UB, which a call keeps for itself. It writes to the start of it, whatever lies there."""

    size_bytes: int
    written_bytes: int


class Architecture:
    """A subclass answers a question by giving that member a value.

    No question has a default. One that is left out raises `InputError` when it is asked, so an architecture
    can run some kernels before it is complete, and never runs one by the rules of another.
    """

    def __init__(self, npu_arch: int) -> None:
        self.npu_arch = npu_arch  # as chip files and `__NPU_ARCH__` give it

    # Names.
    chip_names: Mapping[str, str]  # for each built-in chip file, a pattern of the names that people give it
    soc_family: str  # as the vendor's build files name it
    soc_subfamilies: Mapping[str, str]  # by the start of a chip's name; they also run their family's builds

    # Cores and synchronisation.
    shares_cores: bool  # one core holds both the Cube unit and the Vector unit
    vector_orders_itself: bool  # the Vector unit waits where data depends, and a barrier on it does nothing

    # Memories. The chip file gives their sizes and speeds.
    memories: Collection[str]  # the local ones
    copy_paths: Collection[str]  # named as in the chip file's `paths`
    # Which bank of its group holds each row of UB, given the rows, `banks.groups * banks.rows` and
    # `banks.per_group`.
    bank_in_group: Callable[[Any, int, int], Any]
    reserved_by_select: ReservedUb | None

    # Which calls and types of the kernel API exist.
    missing_calls: Collection[str]
    unlisted_calls: Collection[str]  # the vendor's reference leaves them out, but its library has them
    missing_types: Mapping[str, Collection[str]]  # by call, even if the chip file gives their cycles

    # Masks.
    count_form_uses_mask: bool  # a call by count goes through the mask register, and resets it
    mask_writes_by_count: int | None  # of the mask or its mode, in such a call; None if that is not known
    number_mask_is_always_bits: bool  # a mask given as a number sets that many bits, even in counter mode
    reduction_writes_masked_parts: bool  # a part of a repeat with no active lane still gets a result

    # What single Vector calls do.
    bitwise_counts_16_bits: bool  # And and Or by count take other integers too, but count 16-bit ones
    cast_int32_to_half_scales: bool  # by the scale of SetDeqScale; otherwise it takes no rounding mode
    compare_orders_int32: bool  # otherwise int32 has only EQ
    compare_takes_partial_repeat: bool  # otherwise it drops the elements after the last whole repeat
    nan_is_unequal: bool  # otherwise NE gives 0 for NaN, as the other comparisons do
    gather_count_wraps: bool  # beyond the most repeats of one instruction
    sum_by_count_needs_scratch: bool  # ReduceSum uses its scratch buffer in the count form too
    scalar_unit_stores_reduction: bool  # it waits for the last step of ReduceMax or the like, and writes dst
    softmax_has_basic_block: bool  # otherwise its isBasicBlock is reserved, and has no effect

    # What C++ sees. A macro is NAME or NAME=VALUE.
    kernel_macros: tuple[str, ...]  # those that the vendor's compiler defines beside `__NPU_ARCH__`
    cube_core_macros: tuple[str, ...]  # those that it adds for each kind of core
    vector_core_macros: tuple[str, ...]
    total_ub_bytes: int  # the library's TOTAL_UB_SIZE
    total_l1_bytes: int  # the library's TOTAL_L1_SIZE
    hidden_from_host_bytes: int  # what GetCoreMemSize takes off UB and L1, as the library keeps it
    # By section and key, what its chips' platform files say that a chip file does not.
    platform_settings: Mapping[str, Mapping[str, object]]

    def answers(self, question: str) -> bool:
        return hasattr(type(self), question)

    def family_of(self, chip_name: str) -> str:
        """The family of SoCs under which the vendor's build files list this chip."""
        for start, subfamily in self.soc_subfamilies.items():
            if chip_name.startswith(start):
                return subfamily
        return self.soc_family

    if not TYPE_CHECKING:  # a type checker would then accept any misspelt question

        def __getattr__(self, name: str) -> NoReturn:
            if name not in QUESTIONS:
                raise AttributeError(name)
            raise InputError(
                Message(
                    "the architecture {npu_arch} does not define `{question}`, which this run needs: "
                    "add it to the class {definition}",
                    npu_arch=self.npu_arch,
                    question=name,
                    definition=type(self).__name__,
                )
            )


QUESTIONS = tuple(inspect.get_annotations(Architecture))

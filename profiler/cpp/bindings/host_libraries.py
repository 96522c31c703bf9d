"""What host code asks of CANN's libraries: the platform file, tuned tilings, and a product's tiling."""

import ctypes
from collections.abc import Mapping, Sequence
from pathlib import Path

from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.chips.names import builtin_name
from aicprof.profiler.cpp.bindings.calls import Calls
from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.runtime.platform_file import platform_setting
from aicprof.profiler.runtime.product_tiling import ProductQuery, ProductTiler
from aicprof.profiler.runtime.tuning_bank import TunedTiling, TuningBank, product_case


class HostLibraries:
    """A call that answers with a tiling takes its fields' `names`, and an `address` for their values."""

    def __init__(self, recorder: Recorder) -> None:
        self._chip, self._note = recorder.chip, recorder.note

    def calls(self) -> Calls:
        return {
            "PlatformOf": self._check_platform,
            "PlatformSetting": self._platform_setting,
            "TunedTiling": self._tuned_tiling,
            "ProductTiling": self._product_tiling,
        }

    def _check_platform(self, soc: str) -> None:
        if builtin_name(soc) != self._chip.name:
            self._note(
                Message(
                    "The host code asked about the chip {soc}, and got the figures of the {chip}, "
                    "which this run simulates.",
                    soc=soc,
                    chip=self._chip.name,
                )
            )

    def _platform_setting(self, section: str, key: str, address: int, room_bytes: int) -> int:
        """Writes the value as a C string, and returns whether there is one."""
        value = platform_setting(self._chip, section, key)
        if value is None:
            self._note(
                Message(
                    "The host code asked for {key} in {section} of the chip's platform file, "
                    "and was told that there is none.",
                    key=key,
                    section=section,
                )
            )
            return False
        (ctypes.c_char * room_bytes).from_address(address).value = value.encode()
        return True

    def _tuned_tiling(
        self, names: Sequence[str], address: int, root: str, op: str, soc: str, cores: int, key: Sequence[int]
    ) -> int:
        """Returns whether the bank has a tiling for the case whose bytes are `key`."""
        bank, case = TuningBank.of(Path(root), op, soc, cores), product_case(bytes(key))
        if not bank.files:
            return False
        if case is None or not names:
            self._note(
                Message(
                    "The vendor's tuned tilings of {op} were not used, as aicprof can read only those of "
                    "matrix products.",
                    op=op,
                )
            )
            return False
        if (tuned := bank.find(case)) is None:
            return False
        self._note_tuned(tuned)
        _write(names, address, tuned.fields)
        return True

    def _product_tiling(
        self, names: Sequence[str], address: int, root: str, op: str, soc: str, *fields: tuple[str, int]
    ) -> int:
        """Takes a tuned tiling if there is one, as CANN does, and else our own."""
        product = ProductQuery(**dict(fields))
        if min(product.m, product.k, product.n, product.batch) < 1:
            raise KernelError(Message("GenTiling was asked for the tiling of an empty matrix product"))
        tiler, case = ProductTiler(product, self._chip), product.case_in_bank()
        bank = TuningBank.of(Path(root), op, soc, self._chip.core_count(CoreKind.CUBE))
        tuned = bank.find(case) if case else None
        if tuned and (tiling := tiler.from_bank(tuned.fields)):
            self._note_tuned(tuned)
        else:
            tiling = tiler.own()
            self._note(
                Message(
                    "The tiles and their split over cores are aicprof's own, as CANN's GenTiling is not "
                    "public. They may differ from the vendor's: --tiling gives those that a chip recorded."
                )
            )
        _write(names, address, tiling._asdict())
        return True

    def _note_tuned(self, tuned: TunedTiling) -> None:
        self._note(
            Message("The vendor's tuned tiling for this shape was taken from {entry}.", entry=tuned.location)
        )


def _write(names: Sequence[str], address: int, fields: Mapping[str, int]) -> None:
    """A field that `fields` lacks is 0."""
    (ctypes.c_int64 * len(names)).from_address(address)[:] = [fields.get(name, 0) for name in names]

"""The tilings that the vendor's tuner found for single shapes, which CANN calls the knowledge bank.

A repository keeps a file of them for each operator and chip. Each line is a JSON object, with the case under
`info_dict` and its tiling under `knowledge`. Only the library that looks them up is not public.
"""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.inputs import read_text
from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message

# The case of a matrix product, as a host passes it: the packed struct that CANN calls GemmInputArgs.
_PRODUCT_LAYOUT = struct.Struct("<11q4f6i7?6Q")
_PRODUCT_FIELDS = (
    *("m", "k", "n"),
    *(f"batch_{operand}{axis}" for operand in "ab" for axis in range(1, 5)),
    *("l1_fused_num", "aub_double_num", "bub_double_num", "fused_double_operand_num"),
    *("a_dtype", "b_dtype", "out_dtype", "a_format", "b_format", "out_format"),
    *("trans_a_flag", "trans_b_flag", "bias_flag", "reserved_bool"),
    *("m_align_flag", "k_align_flag", "n_align_flag"),
    *(f"reserved_params{number}" for number in range(1, 7)),
)
_OPERATOR_FOLDERS = ("", "*/", "*/*/")  # the root, an operator in it, or one in a category


class _Entry(msgspec.Struct):
    info_dict: dict[str, Any]
    knowledge: dict[str, int]


class TunedTiling(NamedTuple):
    fields: Mapping[str, int]
    location: Location


class TuningBank(NamedTuple):
    """The files for one operator and one chip, in the repository at `root`."""

    root: Path
    files: list[Path]

    @classmethod
    def of(cls, root: Path, op: str, soc: str, cube_cores: int) -> "TuningBank":
        pattern = f"op_host/config/*/{soc}_{cube_cores}_AiCore_{op}_runtime_kb.json"
        return cls(root, sorted(file for folder in _OPERATOR_FOLDERS for file in root.glob(folder + pattern)))

    def find(self, case: Mapping[str, object]) -> TunedTiling | None:
        """The tiling of the first entry that agrees with every field of `case`."""
        for file in self.files:
            for number, line in enumerate(read_text(file).splitlines(), 1):
                if not line.strip():
                    continue
                location = Location(file.relative_to(self.root).as_posix(), number)
                try:
                    entry = msgspec.json.decode(line, type=_Entry)
                except msgspec.MsgspecError as error:
                    raise InputError(
                        Message("this is not an entry of a knowledge bank: {error}", error=error), location
                    ) from error
                if case.items() <= entry.info_dict.items():
                    return TunedTiling(entry.knowledge, location)
        return None


def product_case(packed: bytes) -> dict[str, object] | None:
    """The fields of a matrix product's case, or None if the bytes are another struct."""
    if len(packed) != _PRODUCT_LAYOUT.size:
        return None
    return dict(zip(_PRODUCT_FIELDS, _PRODUCT_LAYOUT.unpack(packed), strict=True))

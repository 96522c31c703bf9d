"""What one call leaves in the registers of a Cube core for later calls. None stands for one that is unset."""

from collections.abc import MutableMapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class FeatureMap(NamedTuple):
    """The size of the image that a 3-D load unfolds. `pad_list` is left, right, top and bottom."""

    height: int
    width: int
    pad_list: tuple[int, ...]


class LoadRepeat(NamedTuple):
    """A 3-D load takes `times` parts. `stride` counts fractals, along the columns if `along_k`."""

    stride: int = 0
    times: int = 1
    along_k: bool = False


_ONCE = LoadRepeat()


class FixpipeMatrices(NamedTuple):
    """How many matrices one copy takes out of L0C. The strides are in fractals and in elements."""

    nd_num: int
    src_nd_stride: int
    dst_nd_stride: int


class HandOver(NamedTuple):
    """Fractals of L0C, a bit for each, that one pipe has given to the other, which has not yet waited."""

    event: str
    fractals: int


@dataclass
class CubeRegisters:
    feature_maps: MutableMapping[bool, FeatureMap]  # by whether it is the right one
    load_padding: bytes | None = None
    load_repeat: LoadRepeat = _ONCE
    load_boundary: int = 0
    aipp: Any = None  # how a picture is prepared, and its one or two planes
    fixpipe_matrices: FixpipeMatrices | None = None
    fixpipe_scale: int | None = None
    fixpipe_scales: Any = None  # a tensor in the Fixpipe buffer
    ready_fractals: int = 0  # a bit for each fractal of L0C whose unit flags are set
    hand_overs: tuple[HandOver, ...] = ()

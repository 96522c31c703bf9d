"""The fields of TCubeTiling that say how one core works through its part of a product."""

from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, Memory
from aicprof.profiler.model.product import Product

SUM_BYTES = 4  # of an element of L0C
BIAS_BYTES, SCALE_BYTES = 4, 8  # in L1, for each column of a tile


class WholeTiling(NamedTuple):
    """The fields are those of `Product`. `in_steps` stands for the template MDL, and otherwise it is Norm."""

    base_m: int
    base_n: int
    base_k: int
    step_a: int
    step_b: int
    depth_a: int
    depth_b: int
    doubles_l0: bool
    doubles_l0c: bool
    goes_along_n: bool
    in_steps: bool

    @classmethod
    def of(cls, product: Product) -> "WholeTiling":
        return cls(*(getattr(product, name) for name in cls._fields))

    def given_to(self, product: Product) -> Product:
        kind = product.kind
        if kind != "constant":
            kind = "mdl" if self.in_steps else "norm"
        return replace(product, kind=kind, **self._asdict())

    @property
    def fields(self) -> dict[str, int]:
        """The values by their names in TCubeTiling."""
        halves = 2 if self.doubles_l0 else 1
        return {
            "baseM": self.base_m,
            "baseN": self.base_n,
            "baseK": self.base_k,
            "stepM": 1,
            "stepN": 1,
            "stepKa": self.step_a,
            "stepKb": self.step_b,
            "depthA1": self.depth_a,
            "depthB1": self.depth_b,
            "dbL0A": halves,
            "dbL0B": halves,
            "dbL0C": 2 if self.doubles_l0c else 1,
            "iterateOrder": int(self.goes_along_n),
        }

    @property
    def python_fields(self) -> dict[str, int]:
        """The values by their names in `aicprof.library.MatmulTiling`, which has no others."""
        names = "base_m", "base_n", "base_k", "step_a", "step_b", "depth_a", "depth_b"
        return {name: getattr(self, name) for name in names}

    @property
    def tiles_of_c(self) -> tuple[int, int, bool]:
        """What a kernel relies on if it takes C tile by tile."""
        return self.base_m, self.base_n, self.goes_along_n

    def needed_bytes(self, bits: int) -> dict[Memory, int]:
        """The room that it takes in each memory, for elements of A and B that have so many bits."""
        a_bytes, b_bytes = (side * self.base_k * bits // 8 for side in (self.base_m, self.base_n))
        halves = 2 if self.doubles_l0 else 1
        beside_bytes = (BIAS_BYTES + SCALE_BYTES) * self.base_n
        return {
            Memory.L1: self.depth_a * a_bytes + self.depth_b * b_bytes + beside_bytes,
            Memory.L0A: halves * a_bytes,
            Memory.L0B: halves * b_bytes,
            Memory.L0C: (2 if self.doubles_l0c else 1) * self.base_m * self.base_n * SUM_BYTES,
        }


def room_bytes(chip: Chip, taken_bytes: dict[Memory, int]) -> dict[Memory, int]:
    """What is left for Matmul in each of its memories, beside the kernel's own buffers."""
    memories = Memory.L1, Memory.L0A, Memory.L0B, Memory.L0C
    return {memory: chip.memory(memory).size_bytes - taken_bytes.get(memory, 0) for memory in memories}


def per_block(product: Product) -> int:
    """The elements of A or B in a block of 32 B."""
    return BLOCK_BYTES * 8 // product.bits


def unit_of(product: Product) -> int:
    """The side of the least square of elements that is made of whole fractals."""
    return max(FRACTAL_ROWS, per_block(product))


def is_in_python(product: Product) -> bool:
    """Whether it is of `aicprof.library.Matmul`, which has fewer settings, and keeps nothing in L1."""
    return product.location.file.endswith(".py")

"""A matrix product that went through the Matmul API, in the terms of its tiling."""

from msgspec import Struct

from aicprof.profiler.base.location import Location

# The library's scalar work for one Mmad, by kind. Fitted to matmul_high_performance (docs/matmul.md).
STEP_CYCLES = {"norm": 420, "mdl": 270, "constant": 140}


class Product(Struct, frozen=True):
    """C = A × B. `m`, `n` and `k` are one core's part, and the `base_` sizes are those of one tile.

    `tiles` counts the tiles of C that all cores computed with this tiling. `kind` is norm, mdl or constant.
    With `in_steps`, several tiles along K are loaded at once. `a_along_k` and `b_along_k` say whether the
    operand's rows in global memory run along K. If they do, the step decides how long a copied row is.
    """

    location: Location
    kind: str
    bits: int
    m: int
    n: int
    k: int
    base_m: int
    base_n: int
    base_k: int
    depth_a: int
    depth_b: int
    step_a: int
    step_b: int
    doubles_l0: bool
    doubles_l0c: bool = False
    goes_along_n: bool = False
    in_steps: bool = False
    a_along_k: bool = False
    b_along_k: bool = False
    tiles: int = 0

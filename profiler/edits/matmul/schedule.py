"""The order in which Matmul copies and multiplies tiles. It follows cpp/include/aicprof/matmul."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from aicprof.profiler.edits.matmul.tiling import is_in_python, per_block, unit_of
from aicprof.profiler.model.hardware import BLOCK_BYTES, FRACTAL_ROWS, ceil_div, round_up
from aicprof.profiler.model.product import Product

A, B = SIDES = 0, 1
_MOST_SLOTS = 64


class MatrixPiece(NamedTuple):
    """A rectangle of A or B: `across` elements of M or N from `outer` on, by `deep` from `k` on."""

    outer: int
    k: int
    across: int
    deep: int


class Held(NamedTuple):
    """The piece in L1 that has a step's tile. It came with the operand's `copy`-th copy, maybe just now."""

    piece: MatrixPiece
    copy: int
    is_new: bool


class MmadStep(NamedTuple):
    """One Mmad, `deep` elements along K."""

    deep: int
    held: tuple[Held, Held]


class Tile(NamedTuple):
    row: int
    column: int
    rows: int
    columns: int
    steps: list[MmadStep]


class MatrixLayout(NamedTuple):
    """How A or B lies in global memory. In NZ, `pitch_bytes` is from one column of blocks to the next."""

    is_nz: bool
    k_is_rows: bool
    pitch_bytes: int

    def offset(self, product: Product, outer: int, k: int) -> int:
        row, column = (k, outer) if self.k_is_rows else (outer, k)
        if self.is_nz:
            return column // per_block(product) * self.pitch_bytes + row * BLOCK_BYTES
        return row * self.pitch_bytes + column * product.bits // 8

    def runs(self, product: Product, piece: MatrixPiece) -> tuple[int, int]:
        """How many contiguous runs of bytes a copy of the piece has, and the size of each."""
        rows, columns = (piece.deep, piece.across) if self.k_is_rows else (piece.across, piece.deep)
        if self.is_nz:
            return ceil_div(columns, per_block(product)), round_up(rows, FRACTAL_ROWS) * BLOCK_BYTES
        return rows, ceil_div(columns * product.bits, 8)


def slots_of(product: Product, side: int) -> int:
    """The operand's buffers in L1. Each takes one copy."""
    depth, step = ((product.depth_a, product.step_a), (product.depth_b, product.step_b))[side]
    if is_in_python(product):
        return max(1, depth // step)
    if product.in_steps:
        return 1 if depth // step % 2 else 2
    return min(max(depth, 1), _MOST_SLOTS)


def fractals_of(product: Product, b: MatrixLayout, rows: int, columns: int, deep: int) -> int:
    """The size of one Mmad."""
    wide = round_up(columns, unit_of(product) if b.k_is_rows else FRACTAL_ROWS)
    return ceil_div(rows, FRACTAL_ROWS) * (wide // FRACTAL_ROWS) * ceil_div(deep, per_block(product))


def tiles_of(product: Product) -> Iterator[Tile]:
    rows, columns = range(0, product.m, product.base_m), range(0, product.n, product.base_n)
    if product.goes_along_n:
        corners = [*itertools.product(rows, columns)]
    else:
        corners = [(row, column) for column in columns for row in rows]
    a, b = _InL1(product, A), _InL1(product, B)
    for row, column in corners:
        tall, wide = min(product.base_m, product.m - row), min(product.base_n, product.n - column)
        if is_in_python(product):
            a.forget()
            b.forget()
        steps = [
            MmadStep(min(product.base_k, product.k - k), (a.fetch(row, tall, k), b.fetch(column, wide, k)))
            for k in range(0, product.k, product.base_k)
        ]
        yield Tile(row, column, tall, wide, steps)


class _InL1:
    """Norm finds a piece again until its buffer is filled anew. MDL finds only the last one."""

    def __init__(self, product: Product, side: int) -> None:
        self._k, self._span = product.k, product.base_k * (product.step_a, product.step_b)[side]
        self._remembered = 1 if product.in_steps else slots_of(product, side)
        self._copy_of: dict[MatrixPiece, int] = {}
        self._copies = 0

    def forget(self) -> None:
        self._copy_of.clear()

    def fetch(self, outer: int, across: int, k: int) -> Held:
        first = k - k % self._span
        piece = MatrixPiece(outer, first, across, min(self._span, self._k - first))
        is_new = piece not in self._copy_of or self._copy_of[piece] < self._copies - self._remembered
        if is_new:
            self._copy_of[piece] = self._copies
            self._copies += 1
        return Held(piece, self._copy_of[piece], is_new)

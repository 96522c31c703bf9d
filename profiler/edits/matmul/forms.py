"""The forms of a product with a new tiling. Each is a recorded one, with other sizes and places."""

from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.edits.matmul.schedule import (
    SIDES,
    A,
    B,
    MatrixLayout,
    MatrixPiece,
    fractals_of,
    slots_of,
)
from aicprof.profiler.edits.matmul.tiling import BIAS_BYTES, SCALE_BYTES, SUM_BYTES, per_block, unit_of
from aicprof.profiler.model.hardware import FRACTAL_BYTES, FRACTAL_ROWS, Memory, Pipe, ceil_div, round_up
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.program import Buffer, Flag, Form, Operand

_L0 = Memory.L0A, Memory.L0B


class Models(NamedTuple):
    """The recorded forms of a product's first tile of C, which has `columns`."""

    copies: tuple[Form, ...]
    loads: tuple[Form, ...]
    mmad: Form
    store: Form
    columns: int


class Forms:
    """Each method gives an index into the editor's forms. `buffers` are the local buffers that they use."""

    def __init__(
        self,
        editor: Editor,
        product: Product,
        layouts: tuple[MatrixLayout, MatrixLayout],
        models: Models,
        l1_start: int,
    ) -> None:
        self._editor, self.product, self.layouts, self._models = editor, product, layouts, models
        self.element_bytes = models.store.operands[0].size_bytes // models.columns  # of C
        self.pitch_bytes = models.store.operands[0].stride
        self.slots = [slots_of(product, side) for side in SIDES]
        self._slot_bytes = [
            round_up(outer, unit_of(product)) * product.base_k * step * product.bits // 8
            for outer, step in ((product.base_m, product.step_a), (product.base_n, product.step_b))
        ]
        sizes = [slots * size_bytes for slots, size_bytes in zip(self.slots, self._slot_bytes, strict=True)]
        sizes += [BIAS_BYTES * product.base_n, SCALE_BYTES * product.base_n]
        self._in_l1 = [
            self._buffer(Memory.L1, l1_start + sum(sizes[:place]), size_bytes)
            for place, size_bytes in enumerate(sizes)
        ]
        self._l0 = [self._buffer(memory, 0, editor.chip.memory(memory).size_bytes) for memory in _L0]
        self._c_bytes = round_up(product.base_m, FRACTAL_ROWS) * product.base_n * SUM_BYTES
        self._l0c = self._buffer(Memory.L0C, 0, (2 if product.doubles_l0c else 1) * self._c_bytes)
        self.buffers = {*self._in_l1, *self._l0, self._l0c}
        self.flag, self.barrier, self.copy = cache(self._flag), cache(self._barrier), cache(self._copy)
        self.loads, self.mmad, self.store = cache(self._loads), cache(self._mmad), cache(self._store)
        self.copy_row, self.load_bias = cache(self._copy_row), cache(self._load_bias)

    def column_bytes(self, model: int) -> int:
        """The size of one column's bias or scale, from the recorded form that copies them."""
        return self._editor.forms[model].operands[1].size_bytes // self._models.columns

    def _buffer(self, memory: Memory, address: int, size_bytes: int) -> int:
        buffer = Buffer("static", verbatim(memory), memory, address, size_bytes, self.product.location)
        if buffer not in self._editor.buffers:
            self._editor.buffers.append(buffer)
        return self._editor.buffers.index(buffer)

    def _flag(self, kind: Kind, flag: Flag) -> int:
        pipe = flag.source if kind is Kind.SET_FLAG else flag.target
        return self._editor.form_id(Form.of(kind, pipe, flag=flag).at(self._models.mmad))

    def _barrier(self, pipe: Pipe) -> int:
        return self._editor.form_id(Form.of(Kind.PIPE_BARRIER, pipe).at(self._models.mmad))

    def _slot(self, side: int, slot: int, writes: bool) -> Operand:
        size_bytes = self._slot_bytes[side]
        return _stretch("dst" if writes else "src", self._in_l1[side], slot * size_bytes, size_bytes, writes)

    def _copy(self, side: int, slot: int, across: int, deep: int) -> int:
        model = self._models.copies[side]
        count, size_bytes = self.layouts[side].runs(self.product, MatrixPiece(0, 0, across, deep))
        operands = self._slot(side, slot, writes=True), with_runs(model.operands[1], count, size_bytes)
        return self._editor.form_id(replace(model, operands=operands, repeats=count))

    def _in_l0(self, side: int, half: int, across: int, deep: int) -> tuple[int, int]:
        """The offset and the size of a tile."""
        product, unit = self.product, unit_of(self.product)
        units = (unit, unit) if self.layouts[side].k_is_rows else (FRACTAL_ROWS, per_block(product))
        size_bytes = round_up(across, units[0]) * round_up(deep, units[1]) * product.bits // 8
        return half * self._editor.buffers[self._l0[side]].size_bytes // 2, size_bytes

    def _loads(self, side: int, slot: int, half: int, across: int, deep: int) -> list[int]:
        """Integers that must be turned are loaded in strips of squares, and all else at once."""
        offset, size_bytes = self._in_l0(side, half, across, deep)
        strips = 1
        if per_block(self.product) > FRACTAL_ROWS and self.layouts[side].k_is_rows:
            strips = ceil_div(across if side == A else deep, per_block(self.product))
        size_bytes //= strips
        model, source = self._models.loads[side], self._slot(side, slot, writes=False)
        targets = (
            _stretch("dst", self._l0[side], offset + strip * size_bytes, size_bytes, writes=True)
            for strip in range(strips)
        )
        fractals = size_bytes // FRACTAL_BYTES
        return [
            self._editor.form_id(replace(model, operands=(target, source), repeats=fractals))
            for target in targets
        ]

    def _in_l0c(self, name: str, slot: int, rows: int, columns: int, writes: bool) -> Operand:
        size_bytes = round_up(rows, FRACTAL_ROWS) * round_up(columns, FRACTAL_ROWS) * SUM_BYTES
        return _stretch(name, self._l0c, slot * self._c_bytes, size_bytes, writes)

    def _mmad(self, slot: int, half: int, rows: int, columns: int, deep: int, adds: bool) -> int:
        operands = (
            replace(self._in_l0c("dst", slot, rows, columns, writes=True), reads=adds),
            _stretch("a", self._l0[A], *self._in_l0(A, half, rows, deep), writes=False),
            _stretch("b", self._l0[B], *self._in_l0(B, half, columns, deep), writes=False),
        )
        fractals = fractals_of(self.product, self.layouts[B], rows, columns, deep)
        form = replace(self._models.mmad, operands=operands, repeats=fractals, elements=rows * columns * deep)
        return self._editor.form_id(form)

    def _store(self, slot: int, rows: int, columns: int, recorded: int | None) -> int:
        """It writes what the `recorded` form wrote, if the tile is still the same."""
        if recorded is None:
            model = self._models.store
            target = with_runs(model.operands[0], rows, columns * self.element_bytes)
        else:
            model = self._editor.forms[recorded]
            target = model.operands[0]
        operands = target, self._in_l0c("src", slot, rows, columns, writes=False)
        return self._editor.form_id(replace(model, operands=operands, repeats=rows))

    def _copy_row(self, model: int, columns: int, is_scales: bool) -> int:
        form, size_bytes = self._editor.forms[model], columns * self.column_bytes(model)
        target = _stretch("dst", self._in_l1[len(SIDES) + is_scales], 0, size_bytes, writes=True)
        operands = target, with_runs(form.operands[1], 1, size_bytes)
        return self._editor.form_id(replace(form, operands=operands))

    def _load_bias(self, model: int, columns: int) -> int:
        form, size_bytes = self._editor.forms[model], columns * BIAS_BYTES
        source = _stretch("src", self._in_l1[len(SIDES)], 0, size_bytes, writes=False)
        operands = with_runs(form.operands[0], 1, size_bytes), source
        return self._editor.form_id(replace(form, operands=operands))


def _stretch(name: str, buffer: int, offset: int, size_bytes: int, writes: bool) -> Operand:
    return Operand(
        name, buffer, offset=offset, span=size_bytes, size_bytes=size_bytes, reads=not writes, writes=writes
    )


def with_runs(operand: Operand, count: int, size_bytes: int) -> Operand:
    span = (count - 1) * operand.stride + size_bytes
    return replace(operand, repeats=count, size_bytes=size_bytes, span=span)

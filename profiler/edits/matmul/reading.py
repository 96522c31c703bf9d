"""Finds the products of the Matmul API in the instructions of a Cube core."""

import itertools
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor
from aicprof.profiler.edits.matmul.schedule import SIDES, A, B, MatrixLayout, fractals_of, tiles_of
from aicprof.profiler.model.hardware import Memory, Pipe
from aicprof.profiler.model.kinds import BETWEEN_CORES, Kind, Role
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.program import Form
from aicprof.profiler.model.table import UNKNOWN, Ints

_NOT_PLAIN = Message(
    "this Matmul does not simply copy its tiles from global memory, one product after another"
)


class MatmulJob(IntEnum):
    """What an instruction does for Matmul. Those up to `STORE` are compared with the schedule."""

    COPY_A = A
    COPY_B = B
    MMAD = 2
    STORE = 3
    LOAD_A = 4
    LOAD_B = 5
    COPY_ROW = 6  # a bias or scales, into L1
    LOAD_BIAS = 7
    SYNC = 8
    NONE = 9  # it is the kernel's own, or a flag between cores


class ProductRun(NamedTuple):
    """One product in one block. Its instructions are known by their rows in the block.

    `copies`, `loads`, `mmad`, `bias` and `scales` are the first of their kind, or `UNKNOWN`. `tiles` has the
    first instruction and the Fixpipe of each tile of C. It `is_whole` if the kernel sees only all of C, in
    ND. It `is_drained` if the next product's copies wait until L1 has been read, as they do after `End`.
    """

    product: Product
    layouts: tuple[MatrixLayout, MatrixLayout]
    copies: tuple[int, int]
    loads: tuple[int, int]
    mmad: int
    bias: int
    bias_load: int
    scales: int
    tiles: tuple[tuple[int, int], ...]
    has_unit_flag: bool
    is_whole: bool
    is_drained: bool


class _Expected(NamedTuple):
    """An entry for each copy, Mmad and Fixpipe. An amount is in bytes, fractals or rows."""

    job: Ints
    amount: Ints
    offset: Ints  # from the operand's start
    corners: Ints  # the row, the column and the width of each tile of C


class Reader:
    """`jobs` has the job of each form."""

    def __init__(self, editor: Editor, drafts: Sequence[EditedBlock], products: Sequence[Product]) -> None:
        self._editor = editor
        largest_first = sorted(products, key=lambda product: -product.m * product.n * product.k)
        self._products = [replace(product, tiles=0) for product in largest_first]
        used = np.unique(np.concatenate([draft.listing.used for draft in drafts])).tolist()
        forms = {index: editor.forms[index] for index in used}
        self._target_of = {
            form.operands[1].buffer: editor.memory_of(form.operands[0])
            for form in forms.values()
            if form.is_of_matmul and form.kind is Kind.COPY and form.pipe is Pipe.MTE1
        }
        self.jobs, self._amounts = np.full((2, len(editor.forms)), int(MatmulJob.NONE))
        for index, form in forms.items():
            self.jobs[index] = job = self._job_of(form)
            self._amounts[index] = form.operands[1].total_bytes if job in SIDES else form.repeats
        self._is_unit_flag = editor.where(lambda form: form.flag and form.flag.in_pieces)
        self._awaits_l1 = editor.where(
            lambda form: form.kind is Kind.WAIT_FLAG and form.is_of_matmul and form.pipe is Pipe.MTE2
        )

    def runs_of(self, draft: EditedBlock) -> tuple[ProductRun, ...]:
        jobs, offsets = self.jobs[draft.form], offsets_of(draft)
        rows, runs = np.flatnonzero(jobs <= MatmulJob.STORE), []
        while len(rows):
            run, length = self._first_run(draft.form, jobs, offsets, rows)
            runs.append(run)
            rows = rows[length:]
        return tuple(runs)

    def _job_of(self, form: Form) -> MatmulJob:
        if not form.is_of_matmul or form.kind in BETWEEN_CORES:
            return MatmulJob.NONE
        if form.role is not Role.WORK:
            return MatmulJob.SYNC
        if form.kind is Kind.CUBE:
            return MatmulJob.MMAD
        memory = self._editor.memory_of(form.operands[0]) if form.kind is Kind.COPY else None
        if memory is Memory.L1 and form.pipe is Pipe.MTE2:
            target = self._target_of.get(form.operands[0].buffer, Memory.FB)
            return {Memory.L0A: MatmulJob.COPY_A, Memory.L0B: MatmulJob.COPY_B}.get(
                target, MatmulJob.COPY_ROW
            )
        jobs = {
            Memory.L0A: MatmulJob.LOAD_A,
            Memory.L0B: MatmulJob.LOAD_B,
            Memory.BT: MatmulJob.LOAD_BIAS,
            Memory.GM: MatmulJob.STORE,
        }
        if memory is None or memory not in jobs:
            raise CannotSimulateError(_NOT_PLAIN)
        return jobs[memory]

    def _first_run(self, form: Ints, jobs: Ints, offsets: Ints, rows: Ints) -> tuple[ProductRun, int]:
        """The product that the first of these rows belong to, and how many of them it has."""
        if jobs[rows[:3]].tolist() != [MatmulJob.COPY_A, MatmulJob.COPY_B, MatmulJob.MMAD]:
            raise CannotSimulateError(_NOT_PLAIN)
        copy_a, copy_b, mmad = (self._editor.forms[index] for index in form[rows[:3]])
        for product in (product for product in self._products if product.location == mmad.location):
            for layouts in itertools.product(_layouts(product, copy_a, A), _layouts(product, copy_b, B)):
                expected = _expected(product, layouts)
                own = rows[: len(expected.job)]
                if not np.array_equal(jobs[own], expected.job):
                    continue
                is_copy = expected.job <= MatmulJob.COPY_B
                from_start = offsets[own[is_copy]] - offsets[own[expected.job[is_copy]]]
                has_amounts = np.array_equal(self._amounts[form[own]], expected.amount)
                if has_amounts and np.array_equal(from_start, expected.offset[is_copy]):
                    end = int(rows[len(own)]) if len(own) < len(rows) else len(form)
                    return self._run(product, layouts, form, jobs, offsets, own, end), len(own)
        raise CannotSimulateError(_NOT_PLAIN)

    def _run(
        self,
        product: Product,
        layouts: tuple[MatrixLayout, MatrixLayout],
        form: Ints,
        jobs: Ints,
        offsets: Ints,
        own: Ints,
        end: int,
    ) -> ProductRun:
        """`own` are its copies, Mmads and Fixpipes. The next product starts at the row `end`."""
        places = np.flatnonzero(jobs[own] == MatmulJob.STORE)
        stores, starts = own[places], own[np.append(0, places[:-1] + 1)]
        start, mmad, first_store, last_store = map(int, (own[0], own[2], stores[0], stores[-1]))

        def first(job: MatmulJob, since: int, until: int) -> int:
            found = np.flatnonzero(jobs[since:until] == job)
            return since + int(found[0]) if len(found) else UNKNOWN

        loads = first(MatmulJob.LOAD_A, start, mmad), first(MatmulJob.LOAD_B, start, mmad)
        if UNKNOWN in loads:
            raise CannotSimulateError(_NOT_PLAIN)
        store, corners = self._editor.forms[form[first_store]], _expected(product, layouts).corners
        c = store.operands[0]
        element_bytes = c.size_bytes // int(corners[0, 2])
        in_nd = corners[:, 0] * c.stride + corners[:, 1] * element_bytes
        is_whole = (
            store.location == product.location
            and c.repeats == store.repeats
            and np.array_equal(offsets[stores] - offsets[first_store], in_nd)
            and first(MatmulJob.NONE, start, last_store) == UNKNOWN
        )
        return ProductRun(
            product,
            layouts,
            copies=(start, int(own[1])),
            loads=loads,
            mmad=mmad,
            bias=first(MatmulJob.COPY_ROW, start, mmad),
            bias_load=first(MatmulJob.LOAD_BIAS, start, mmad),
            scales=first(MatmulJob.COPY_ROW, mmad, first_store),
            tiles=tuple(zip(starts.tolist(), stores.tolist(), strict=True)),
            has_unit_flag=bool(self._is_unit_flag[form[mmad:first_store]].any()),
            is_whole=is_whole,
            is_drained=bool(self._awaits_l1[form[last_store:end]].sum() >= len(SIDES)),
        )


def offsets_of(draft: EditedBlock) -> Ints:
    """The `gm_offset` of each instruction, or 0."""
    offsets = np.zeros(len(draft.listing), np.int64)
    offsets[draft.listing.address_rows] = draft.addresses.unfold()
    return offsets


def _layouts(product: Product, copy: Form, side: int) -> Iterator[MatrixLayout]:
    """The layouts that this copy may have. One from NZ does not tell whether the matrix is transposed."""
    pitch_bytes = copy.operands[1].stride
    if copy.path.endswith("_nz"):  # it converts from ND
        yield MatrixLayout(False, not (product.a_along_k, product.b_along_k)[side], pitch_bytes)
    else:
        yield from (MatrixLayout(True, k_is_rows, pitch_bytes) for k_is_rows in (side == B, side == A))


@lru_cache(maxsize=64)
def _expected(product: Product, layouts: tuple[MatrixLayout, MatrixLayout]) -> _Expected:
    entries, corners = list[tuple[int, int, int]](), []
    for tile in tiles_of(product):
        for step in tile.steps:
            for side, layout, (piece, _, is_new) in zip(SIDES, layouts, step.held, strict=True):
                if is_new:
                    offset = layout.offset(product, piece.outer, piece.k)
                    entries.append((side, prod(layout.runs(product, piece)), offset))
            entries.append(
                (MatmulJob.MMAD, fractals_of(product, layouts[B], tile.rows, tile.columns, step.deep), 0)
            )
        entries.append((MatmulJob.STORE, tile.rows, 0))
        corners.append((tile.row, tile.column, tile.columns))
    job, amount, offset = np.array(entries, np.int64).T
    return _Expected(job, amount, offset, np.array(corners, np.int64))

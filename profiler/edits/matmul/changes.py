"""The changes to a product of the Matmul API."""

import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import Message, listed, sentences
from aicprof.profiler.edits.change import Change, ChangeAtLine
from aicprof.profiler.edits.drafts import EditedBlock
from aicprof.profiler.edits.editor import CannotSimulateError, Editor, PointlessError
from aicprof.profiler.edits.matmul.reading import ProductRun, Reader, offsets_of
from aicprof.profiler.edits.matmul.tiling import WholeTiling, is_in_python, room_bytes, unit_of
from aicprof.profiler.edits.matmul.writing import Writer, Written
from aicprof.profiler.model.hardware import CoreKind, Memory, ceil_div, round_up
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.table import UNKNOWN, Ints

_NOT_ONE_PART_EACH = Message("its blocks do not each take one rectangle of C, and nothing else")
_NEARLY = 1.2  # times the smallest part of C: a split that leaves no tail is preferred up to that


@dataclass(frozen=True)
class SetMatmulTiling(ChangeAtLine):
    """The Matmul that multiplies at `location`, with the tiling `before`, gets `tiling`.

    Each core keeps its part of the product. `tiling.fields` has the values by their names in TCubeTiling.
    """

    tiling: WholeTiling
    before: WholeTiling

    def apply(self, editor: Editor) -> Change:
        room = room_for_matmul(editor)
        for index, drafts in zip(editor.chosen, editor.launches, strict=True):
            products = editor.products[index]
            for product in filter(self._is_meant, products):
                _require_room(self.tiling.needed_bytes(product.bits), room)
            if any(map(self._is_meant, products)):
                self._rewrite(editor, drafts, products)
                editor.products[index] = tuple(map(self._counted, products))
        return self

    @property
    def words(self) -> Message:
        fields = self.tiling.python_fields if self.location.file.endswith(".py") else self.tiling.fields
        values = listed(f"{name}={value}" for name, value in fields.items())
        template = None
        if self.needs_mdl:
            template = Message("Use CFG_MDL, which brings several tiles along K into L1 with one copy.")
        return sentences(Message("Set the tiling to {fields}.", fields=values), template)

    @property
    def setting(self) -> Hashable:
        return SetMatmulTiling, self.location, self.before.in_steps

    @property
    def needs_mdl(self) -> bool:
        return self.tiling.in_steps and not self.before.in_steps

    def _is_meant(self, product: Product) -> bool:
        return product.location == self.location and WholeTiling.of(product) == self.before

    def _changed(self, product: Product) -> Product:
        return self.tiling.given_to(product) if self._is_meant(product) else product

    def _counted(self, product: Product) -> Product:
        changed = self._changed(product)
        return replace(changed, tiles=product.tiles * _tile_count(changed) // _tile_count(product))

    def _rewrite(self, editor: Editor, drafts: list[EditedBlock], products: Sequence[Product]) -> None:
        cubes = {place: draft for place, draft in enumerate(drafts) if draft.block.kind is CoreKind.CUBE}
        reader, known = Reader(editor, [*cubes.values()], products), dict[object, Written]()
        for place, draft in cubes.items():
            if not (runs := reader.runs_of(draft)):
                continue
            takes_tiles = any(self._is_meant(run.product) and not run.is_whole for run in runs)
            if takes_tiles and self.tiling.tiles_of_c != self.before.tiles_of_c:
                raise CannotSimulateError(
                    Message("the kernel takes C tile by tile, and so relies on baseM, baseN and their order")
                )
            if self.needs_mdl:  # which has no unit flag, though Norm has
                runs = tuple(
                    run._replace(has_unit_flag=False) if self._is_meant(run.product) else run for run in runs
                )
            if (key := (draft.code, draft.block.buffers, runs)) not in known:
                known[key] = Writer(editor, draft, reader.jobs).write(runs, self._changed)
            drafts[place] = known[key].block(draft, offsets_of(draft), draft.block.index)


class Split(NamedTuple):
    """Each of `blocks` takes `single_m` rows and `single_n` columns of C."""

    single_m: int
    single_n: int
    blocks: int


class Unsplit(NamedTuple):
    """The product at `location`, which one block makes alone. Its C has `m` rows and `n` columns.

    The strides are in elements: from a row of A to the next, from a column of B, and from a row of C.
    """

    location: Location
    m: int
    n: int
    a_stride: int
    b_stride: int
    c_stride: int


@dataclass(frozen=True)
class SplitMatmul(ChangeAtLine):
    """Cuts C anew, into a rectangle for each of at most `cores` blocks. `location` is that of the launch.

    The sides are whole tiles if `in_tiles`, or else whole fractals. The change as made has the `split`.
    It has `unsplit` if there was one block, as the trace then does not show that the kernel computes offsets.
    """

    cores: int
    in_tiles: bool
    split: Split | None = None
    unsplit: Unsplit | None = None

    def apply(self, editor: Editor) -> Change:
        splits = {self._split(editor, *launch) for launch in zip(editor.chosen, editor.launches, strict=True)}
        if len(splits) > 1:
            raise CannotSimulateError(Message("its launches have products of different shapes"))
        split, unsplit = splits.pop()
        return dataclasses.replace(self, split=split, unsplit=unsplit)

    @property
    def words(self) -> Message:
        if self.split is None:
            return Message(
                "Lower singleCoreM and singleCoreN, so that C has a part for each of the {cores} Cube cores.",
                cores=self.cores,
            )
        step = Message(
            "Set singleCoreM={single_m} and singleCoreN={single_n}, and launch {blocks} blocks.",
            single_m=self.split.single_m,
            single_n=self.split.single_n,
            blocks=self.split.blocks,
        )
        offsets = Message("Each block must find its own part of A, B and C from GetBlockIdx.")
        return sentences(step, offsets if self.unsplit else None)

    @property
    def setting(self) -> Hashable:
        return SplitMatmul, self.location

    def _split(self, editor: Editor, index: int, drafts: list[EditedBlock]) -> tuple[Split, Unsplit | None]:
        if any(draft.block.kind is not CoreKind.CUBE for draft in drafts):
            raise CannotSimulateError(_NOT_ONE_PART_EACH)
        reader = Reader(editor, drafts, editor.products[index])
        whole = _Whole(editor, [(draft, runs) for draft in drafts if (runs := reader.runs_of(draft))])
        unsplit = whole.unsplit() if len(drafts) == 1 else None
        split = best_split(whole.run.product, whole.m, whole.n, self.cores, self.in_tiles)
        known, products = dict[Product, Written](), dict[Product, int]()
        drafts.clear()
        for column in range(0, whole.n, split.single_n):
            for row in range(0, whole.m, split.single_m):
                m, n = min(split.single_m, whole.m - row), min(split.single_n, whole.n - column)
                if (part := replace(whole.run.product, m=m, n=n)) not in known:
                    writer = Writer(editor, whole.draft, reader.jobs)
                    known[part] = writer.write([whole.run], {whole.run.product: part}.__getitem__)
                drafts.append(known[part].block(whole.draft, whole.offsets_at(row, column), len(drafts)))
                products[part] = products.get(part, 0) + _tile_count(part)
        editor.products[index] = tuple(replace(part, tiles=tiles) for part, tiles in products.items())
        return split, unsplit


def best_split(part: Product, m: int, n: int, cores: int, in_tiles: bool) -> Split:
    """The split of `m` rows and `n` columns with the smallest part, and of those the one that copies least.

    `part` is what the first block takes now. The split asks for no code that the kernel has not shown: it
    keeps to the sides that are cut now and, if there is no tail now, it leaves none where that costs little.
    """
    units = (part.base_m, part.base_n) if in_tiles else (unit_of(part),) * 2
    is_whole = part.m >= m and part.n >= n
    most_down, most_across = (cores if is_whole or is_cut else 1 for is_cut in (part.m < m, part.n < n))

    def splits() -> Iterator[Split]:
        for down in range(1, most_down + 1):
            for across in range(1, min(most_across, cores // down) + 1):
                rows = min(m, round_up(ceil_div(m, down), units[0]))
                columns = min(n, round_up(ceil_div(n, across), units[1]))
                if rows >= min(part.base_m, m) and columns >= min(part.base_n, n):
                    yield Split(rows, columns, ceil_div(m, rows) * ceil_div(n, columns))

    def area(split: Split) -> int:
        return split.single_m * split.single_n

    def cost(split: Split) -> tuple[int, int, int]:
        tiles = _tile_count(replace(part, m=split.single_m, n=split.single_n))
        return tiles, area(split), split.single_m + split.single_n

    ranked = sorted(splits(), key=cost)
    if not ranked or area(ranked[0]) >= part.m * part.n:
        raise PointlessError(Message("no other split along the same sides of C gives a core less of it"))
    if m % part.m or n % part.n:
        return ranked[0]
    most = min(_NEARLY * area(ranked[0]), part.m * part.n - 1)
    even = (split for split in ranked if split.blocks * area(split) == m * n and area(split) <= most)
    return next(even, ranked[0])


class _Whole:
    """The product of `m` rows and `n` columns that the blocks share. `draft` and `run` have its corner."""

    def __init__(self, editor: Editor, blocks: list[tuple[EditedBlock, tuple[ProductRun, ...]]]) -> None:
        if not blocks or any(len(runs) > 1 or not runs[0].is_whole for _, runs in blocks):
            raise CannotSimulateError(_NOT_ONE_PART_EACH)
        parts = [(draft, run, offsets_of(draft)) for draft, (run,) in blocks]
        self.draft, self.run, self._offsets = min(parts, key=lambda part: part[2][part[1].tiles[0][1]])
        self._editor, product = editor, self.run.product
        self._c = editor.forms[self.draft.form[self.run.tiles[0][1]]].operands[0]
        self._columns = min(product.base_n, product.n)
        corners, self.m, self.n = {}, 0, 0
        for _, run, offsets in parts:
            from_corner = int(offsets[run.tiles[0][1]] - self._offsets[self.run.tiles[0][1]])
            row, in_row = divmod(from_corner, self._c.stride)
            column = in_row * self._columns // self._c.size_bytes
            expected = self.offsets_at(row, column)[[*self.run.copies]]
            if (offsets[[*run.copies]] != expected).any() or run.product.k != product.k:
                raise CannotSimulateError(_NOT_ONE_PART_EACH)
            corners[row, column] = run.product.m * run.product.n
            self.m, self.n = max(self.m, row + run.product.m), max(self.n, column + run.product.n)
        if len(corners) < len(parts) or sum(corners.values()) != self.m * self.n or is_in_python(product):
            raise CannotSimulateError(_NOT_ONE_PART_EACH)

    def unsplit(self) -> Unsplit:
        product, unit = self.run.product, unit_of(self.run.product)
        a, b = (layout.offset(product, unit, 0) * 8 // product.bits // unit for layout in self.run.layouts)
        return Unsplit(
            product.location, self.m, self.n, a, b, self._c.stride * self._columns // self._c.size_bytes
        )

    def offsets_at(self, row: int, column: int) -> Ints:
        """The offsets of `draft`, if its part of C started there."""
        run, offsets = self.run, self._offsets.copy()
        for copy, layout, outer in zip(run.copies, run.layouts, (row, column), strict=True):
            offsets[copy] += layout.offset(run.product, outer, 0)
        stores = [store for _, store in run.tiles]
        offsets[stores] += row * self._c.stride + column * self._c.size_bytes // self._columns
        for copy in {run.bias, run.scales} - {UNKNOWN}:
            row_bytes = self._editor.forms[self.draft.form[copy]].operands[1].size_bytes
            offsets[copy] += column * row_bytes // self._columns
        return offsets


def room_for_matmul(editor: Editor) -> dict[Memory, int]:
    """The bytes of each memory that the kernel's own buffers leave to Matmul."""
    forms = [editor.forms[index] for index in editor.used_forms()]
    own = {operand.buffer for form in forms if not form.is_of_matmul for operand in form.operands}
    taken_bytes = {Memory.L1: 0, Memory.L0C: 0}  # they take turns at L0A and L0B
    for buffer in {editor.buffers[index] for index in own}:
        if buffer.memory in taken_bytes:
            taken_bytes[buffer.memory] += buffer.count * buffer.size_bytes
    return room_bytes(editor.chip, taken_bytes)


def _require_room(needed_bytes: dict[Memory, int], room: dict[Memory, int]) -> None:
    for memory, size_bytes in needed_bytes.items():
        if (excess := size_bytes - room[memory]) > 0:
            raise CannotSimulateError(
                Message("{memory} would overflow by {size_bytes:,} B", memory=memory, size_bytes=excess)
            )


def _tile_count(product: Product) -> int:
    return ceil_div(product.m, product.base_m) * ceil_div(product.n, product.base_n)

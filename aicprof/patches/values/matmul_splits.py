"""The split of a Matmul's product over the blocks: the tiler, the launch and, if need be, the offsets."""

from collections.abc import Iterator

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.facts import LAUNCH
from aicprof.patches.values.matmul_calls import CallAndContext, tilers_in
from aicprof.patches.values.origins import number_of
from aicprof.patches.values.sources import SourceIndex
from aicprof.patches.values.writing import as_factor, distinct, replaced, with_numbers
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.matmul.changes import Split, SplitMatmul, Unsplit
from aicprof.profiler.model.hardware import ceil_div

_ROW, _COLUMN = "partRow", "partColumn"


def split_matmul(change: SplitMatmul, tree: SourceTree) -> Iterator[Way]:
    reason = Message("no call of SetDim was found that shares out this product")
    yield from distinct(_ways(SourceIndex(tree), change), NoPatchError(reason, change.location))


def _ways(sources: SourceIndex, change: SplitMatmul) -> Iterator[list[Edit]]:
    launches = [call.arguments[0] for call in sources.calls_at(change.location, (LAUNCH,)) if call.arguments]
    counts = launches or [call.arguments[0] for call in sources.calls("SetBlockDim") if call.arguments]
    fixed = [count for count in counts if number_of(sources, count)]  # the others follow usedCoreNum
    split = change.split
    blocks = split.blocks if split else change.cores
    offsets = _offsets(sources, split, change.unsplit) if split and change.unsplit else []
    tilers = tilers_in(sources)
    sharing = [tiler for tiler in tilers if tiler.earlier("SetDim")]
    if split and tilers and not any(_has_a_constant_shape(sources, tiler) for tiler in sharing or tilers):
        reason = Message("M and N are not constants, so a fixed split would fit only this shape")
        raise NoPatchError(reason, change.location)
    for tiler in sharing:
        wanted = tiler.calling("SetDim", [blocks])[0] | dict.fromkeys(fixed, blocks)
        if split is None:
            yield with_numbers(sources, wanted)
        elif _has_a_constant_shape(sources, tiler):
            sides, call = tiler.calling("SetSingleShape", [split.single_m, split.single_n])
            on_the_host = [*with_numbers(sources, wanted | sides), *call]
            yield on_the_host
            yield [*on_the_host, *offsets]
    if offsets and counts and not sharing:  # its tiling is for one core, and serves each smaller part too
        yield [*with_numbers(sources, dict.fromkeys(counts, blocks)), *offsets]


def _has_a_constant_shape(sources: SourceIndex, tiler: CallAndContext) -> bool:
    shapes = (tiler.earlier(name) for name in ("SetShape", "SetOrgShape"))
    return any(all(number_of(sources, side) for side in shape.arguments[:2]) for shape in shapes if shape)


def _offsets(sources: SourceIndex, split: Split, whole: Unsplit) -> list[Edit]:
    """Lets each block take its own part, in a kernel that was written for one. Empty if that is not plain."""
    products = [call for call in sources.calls_at(whole.location, ("IterateAll",)) if call.arguments]
    if len(products) != 1:
        return []
    product = CallAndContext(sources, products[0])
    a, b = product.earlier("SetTensorA"), product.earlier("SetTensorB")
    if a is None or b is None or _ROW in product.text or _COLUMN in product.text:
        return []
    first = product.file.statement_at(min(a.start, b.start))
    if first.body[-1].end < product.call.start:
        return []
    cuts_m, cuts_n = split.single_m < whole.m, split.single_n < whole.n

    def rows(stride: int) -> list[str]:
        return [_times(_ROW, stride)] if cuts_m else []

    def columns(stride: int) -> list[str]:
        return [_times(_COLUMN, stride)] if cuts_n else []

    shifts = [(a, rows(whole.a_stride)), (b, columns(whole.b_stride))]
    for name in ("SetBias", "SetQuantVector"):
        if row_of_values := product.earlier(name):
            shifts.append((row_of_values, columns(1)))
    shifts.append((product.call, rows(whole.c_stride) + columns(1)))
    edits = product.file.before(first, _lines_of_a_part(split, whole, product.owner))
    for call, terms in shifts:
        if call.start < first.start or not call.arguments:
            return []
        if terms:
            tensor = call.arguments[0]
            edits.append(replaced(tensor, f"{as_factor(sources, tensor)}[{' + '.join(terms)}]"))
    return edits


def _lines_of_a_part(split: Split, whole: Unsplit, matmul: str) -> list[str]:
    """They work out where the block's part starts, and give Matmul its size."""
    down, across = ceil_div(whole.m, split.single_m), ceil_div(whole.n, split.single_n)
    row = column = "AscendC::GetBlockIdx()"
    if down > 1 and across > 1:
        row, column = f"{row} % {down}", f"{column} / {down}"
    lines = [f"// C has {whole.m} rows and {whole.n} columns. Each of {split.blocks} blocks takes one part."]
    sizes = []
    for name, index, part, length in (
        (_ROW, row, split.single_m, whole.m),
        (_COLUMN, column, split.single_n, whole.n),
    ):
        if part < length:
            lines.append(f"const int64_t {name} = {index} * {part};")
        has_a_tail = length % part > 0
        sizes.append(f"{name} + {part} <= {length} ? {part} : {length % part}" if has_a_tail else str(part))
    return [*lines, f"{matmul}SetTail({', '.join(sizes)});"]


def _times(name: str, factor: int) -> str:
    return name if factor == 1 else f"{name} * {factor}"

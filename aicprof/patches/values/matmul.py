"""The tiling of a Matmul: the calls before the host's `GetTiling`, and the fields that are set after it."""

import re
from collections.abc import Collection, Iterator, Mapping

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.places import parsed
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.facts import LAUNCH, CallInSource, Expression
from aicprof.patches.values.origins import number_of, origin_of
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.writing import distinct, replaced, with_numbers
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling, SplitMatmul

_BASES = ("baseM", "baseN", "baseK")
_NO_TILER = Message("no call of GetTiling, or MatmulTiling in Python, was found that makes this tiling")
# The host's own TCubeTiling has setters, and the one that a kernel shares with it has plain fields.
_USES_SETTERS = re.compile(r"optiling|SaveToBuffer|[.>][sg]et_(base|step|depth|usedCore)")


class _Tiler:
    """One call `tiler.GetTiling(tiling)`, and the code around it."""

    def __init__(self, sources: SourceIndex, call: CallInSource) -> None:
        self._sources, self._call, self._path = sources, call, call.arguments[0].path
        self._text = sources.tree.texts[self._path]
        self._file = parsed(self._path, self._text)
        self._statement = self._file.statement_at(call.start)
        self._object = self._text[call.start : self._text.index(call.name, call.start)]

    def earlier(self, name: str) -> CallInSource | None:
        """The tiler's last call of that name, since it made another tiling."""
        found = None
        for call in self._sources.facts[self._path].calls:
            if call.end <= self._call.start and self._text.startswith(self._object + call.name, call.start):
                found = call if call.name == name else None if call.name == self._call.name else found
        return found

    def calling(self, name: str, numbers: list[int]) -> tuple[dict[Expression, int], list[Edit]]:
        """The arguments that must change so that the tiler gets this call, or else the call as a new line."""
        call = self.earlier(name)
        if call and len(call.arguments) >= len(numbers):
            return dict(zip(call.arguments, numbers, strict=False)), []
        return {}, self._file.before(
            self._statement, [f"{self._object}{name}({', '.join(map(str, numbers))});"]
        )

    def setting(
        self, fields: Mapping[str, int], names: Collection[str]
    ) -> tuple[dict[Expression, int], list[Edit]]:
        """The values for the lines that set the fields with these `names`, and new lines for the rest.

        Another field is held at its value too, where it may depend on the same constant or expression.
        """
        values = {
            target.word: value
            for target, value, _ in self._sources.facts[self._path].assignments
            if target.kind == "field" and target.word in fields
            if self._call.end <= target.start < self._statement.body[-1].end
        }
        touched = {
            value for name, value in values.items() if name in names or number_of(self._sources, value)
        }
        wanted = {value: fields[name] for name, value in values.items() if value in touched}
        differing = [
            name for name, value in values.items() if wanted.get(value, fields[name]) != fields[name]
        ]
        missing = [name for name in fields if name in differing or (name in names and name not in values)]
        tiling = self._sources.text_of(self._call.arguments[0])
        owner = f"{tiling[1:]}->" if tiling.startswith("*") else f"{tiling}."
        form = "{}set_{}({});" if _USES_SETTERS.search(self._text) else "{}{} = {};"
        last = max((value.start for value in values.values()), default=self._call.start)
        lines = [form.format(owner, name, fields[name]) for name in missing]
        return wanted, self._file.after(self._file.statement_at(last), lines) if lines else []


def set_matmul_tiling(change: SetMatmulTiling, tree: SourceTree) -> Iterator[Way]:
    sources, path = SourceIndex(tree), tree.path_of(change.location)
    products = (product for launch in sources.tree.program.launches for product in launch.products)
    if any(product.location == change.location and product.kind == "constant" for product in products):
        reason = Message("this Matmul's tiling is a constant that GetMatmulApiTiling works out")
        raise NoPatchError(reason, change.location)
    ways = _ways_in_python(sources, change) if path and is_python(path) else _ways_in_cpp(sources, change)
    yield from distinct(ways, NoPatchError(_NO_TILER, change.location))


def split_matmul(change: SplitMatmul, tree: SourceTree) -> Iterator[Way]:
    sources = SourceIndex(tree)
    reason = Message("no call of SetDim was found that shares out this product")
    yield from distinct(_ways_to_split(sources, change), NoPatchError(reason, change.location))


def _tilers(sources: SourceIndex) -> list[_Tiler]:
    return [_Tiler(sources, call) for call in sources.calls("GetTiling") if len(call.arguments) == 1]


def _ways_in_cpp(sources: SourceIndex, change: SetMatmulTiling) -> Iterator[list[Edit]]:
    """Sets the fields that stay, too. The vendor's tiler may choose others, which need not fit the rest."""
    fields = change.tiling.fields
    template = _to_mdl(sources) if change.tiling.in_steps and not change.before.in_steps else []
    for tiler in _tilers(sources):
        bases, call = tiler.calling("SetFixSplit", [fields[name] for name in _BASES])
        values, lines = tiler.setting(fields, fields.keys() - _BASES)
        yield [*with_numbers(sources, bases | values), *call, *lines, *template]
        values, lines = tiler.setting(fields, fields.keys())
        yield [*with_numbers(sources, values, at_constants=False), *lines, *template]


def _to_mdl(sources: SourceIndex) -> list[Edit]:
    """Gives the template MDL to each Matmul that has Norm, which is the default."""
    edits = []
    for call in sources.calls("Matmul<>", "MatmulImpl<>"):
        match call.arguments:
            case (_, _, _, _, configuration, *_):
                edits += [
                    replaced(value, sources.text_of(value).replace("CFG_NORM", "CFG_MDL"))
                    for value in origin_of(sources, configuration).expressions
                    if value.word == "CFG_NORM"
                ]
            case (_, _, _, bias):
                edits.append(Edit(bias.path, bias.end, bias.end, ", CFG_MDL"))
            case (_, _, c):  # the bias has the type of C by default
                edits.append(Edit(c.path, c.end, c.end, f", {sources.text_of(c)}, CFG_MDL"))
    if not edits:
        raise NoPatchError(Message("the Matmul has a configuration of its own, which must become one of MDL"))
    return edits


def _ways_in_python(sources: SourceIndex, change: SetMatmulTiling) -> Iterator[list[Edit]]:
    fields, before = change.tiling.python_fields, change.before.python_fields
    for path, facts in sources.facts.items():
        for call in (call for call in facts.calls if call.name == "MatmulTiling"):
            given = {name: call.argument(position, name) for position, name in enumerate(fields)}
            wanted = {value: fields[name] for name, value in given.items() if value}
            added = [
                f"{name}={fields[name]}"
                for name in fields
                if not given[name] and fields[name] != before[name]
            ]
            head = sources.tree.texts[path][: call.end - 1].rstrip()
            comma = "" if head.endswith("(") else " " if head.endswith(",") else ", "
            keywords = [Edit(path, len(head), len(head), comma + ", ".join(added))] if added else []
            yield [*with_numbers(sources, wanted), *keywords]
            yield [*with_numbers(sources, wanted, at_constants=False), *keywords]


def _ways_to_split(sources: SourceIndex, change: SplitMatmul) -> Iterator[list[Edit]]:
    launches = [call.arguments[0] for call in sources.calls_at(change.location, (LAUNCH,)) if call.arguments]
    counts = launches or [call.arguments[0] for call in sources.calls("SetBlockDim") if call.arguments]
    fixed = [count for count in counts if number_of(sources, count)]  # the others follow usedCoreNum
    for tiler in _tilers(sources):
        if not tiler.earlier("SetDim"):
            continue
        shape = tiler.earlier("SetShape") or tiler.earlier("SetOrgShape")
        if change.split and not (shape and all(number_of(sources, side) for side in shape.arguments[:2])):
            reason = Message("M and N are not constants, so a fixed split would fit only this shape")
            raise NoPatchError(reason, change.location)
        blocks = change.split.blocks if change.split else change.cores
        wanted = tiler.calling("SetDim", [blocks])[0] | dict.fromkeys(fixed, blocks)
        if change.split:
            sides, call = tiler.calling("SetSingleShape", [change.split.single_m, change.split.single_n])
            yield [*with_numbers(sources, wanted | sides), *call]
        else:
            yield with_numbers(sources, wanted)

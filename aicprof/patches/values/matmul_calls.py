"""The calls on a tiler or on a Matmul object, and the fields of a tiling that are set after one of them."""

from collections.abc import Collection, Mapping

from aicprof.analyzers.patch import Edit
from aicprof.patches.lines.places import parsed
from aicprof.patches.values.facts import CallInSource, Expression
from aicprof.patches.values.origins import number_of
from aicprof.patches.values.sources import SourceIndex

# The numbers that some expressions must get, and the lines that are added.
Rewritten = tuple[dict[Expression, int], list[Edit]]


class CallAndContext:
    """One call with arguments, such as `tiler.GetTiling(tiling)`, and the code around it.

    `owner` is the text before its name, such as `tiler.`.
    """

    def __init__(self, sources: SourceIndex, call: CallInSource) -> None:
        self._sources, self.call, self.path = sources, call, call.arguments[0].path
        self.text = sources.tree.texts[self.path]
        self.file = parsed(self.path, self.text)
        self.statement = self.file.statement_at(call.start)
        self.owner = self.text[call.start : self.text.index(call.name, call.start)]

    def earlier(self, name: str) -> CallInSource | None:
        """The object's last call of that name, since its last call like this one."""
        found = None
        for call in self._sources.facts[self.path].calls:
            if call.end <= self.call.start and self.text.startswith(self.owner + call.name, call.start):
                found = call if call.name == name else None if call.name == self.call.name else found
        return found

    def calling(self, name: str, numbers: list[int]) -> Rewritten:
        """The arguments that must change so that the object gets this call, or else a new line with it."""
        call = self.earlier(name)
        if call and len(call.arguments) >= len(numbers):
            return dict(zip(call.arguments, numbers, strict=False)), []
        return {}, self.file.before(self.statement, [f"{self.owner}{name}({', '.join(map(str, numbers))});"])

    def setting(self, fields: Mapping[str, int], names: Collection[str], line: str) -> Rewritten:
        """The values for the lines that set the fields with these `names`, and new lines for the rest.

        Another field is held at its value too, where it may depend on the same constant or expression.
        A new `line` has places for the name and the value.
        """
        values = {
            target.word: value
            for target, value, _ in self._sources.facts[self.path].assignments
            if target.kind == "field" and target.word in fields
            if self.call.end <= target.start < self.statement.body[-1].end
        }
        touched = {
            value for name, value in values.items() if name in names or number_of(self._sources, value)
        }
        wanted = {value: fields[name] for name, value in values.items() if value in touched}
        differing = [
            name for name, value in values.items() if wanted.get(value, fields[name]) != fields[name]
        ]
        missing = [name for name in fields if name in differing or (name in names and name not in values)]
        last = max((value.start for value in values.values()), default=self.call.start)
        lines = [line.format(name, fields[name]) for name in missing]
        return wanted, self.file.after(self.file.statement_at(last), lines) if lines else []


def tilers_in(sources: SourceIndex) -> list[CallAndContext]:
    return [CallAndContext(sources, call) for call in sources.calls("GetTiling") if len(call.arguments) == 1]

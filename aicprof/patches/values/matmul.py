"""The tiling of a Matmul: around the host's `GetTiling`, or as a constant from `GetMatmulApiTiling`."""

import re
from collections.abc import Iterator, Mapping

from aicprof.analyzers.patch import Edit
from aicprof.patches.rewriting import NoPatchError, SourceTree, Way
from aicprof.patches.values.facts import Expression
from aicprof.patches.values.matmul_calls import CallAndContext, Rewritten, tilers_in
from aicprof.patches.values.origins import number_of
from aicprof.patches.values.sources import SourceIndex, is_python
from aicprof.patches.values.writing import distinct, replaced, with_numbers
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling

_BASES = ("baseM", "baseN", "baseK")
_BASES_IN_CONFIG = ("basicM", "basicN", "basicK")
_NO_TILER = Message("no call of GetTiling, or MatmulTiling in Python, was found that makes this tiling")
_NO_CONSTANT = Message(
    "this Matmul's tiling is a constant, and no GetMatmulApiTiling was found whose base sizes can be set"
)
# The host's own TCubeTiling has setters, and the one that a kernel shares with it has plain fields.
_USES_SETTERS = re.compile(r"optiling|SaveToBuffer|[.>][sg]et_(base|step|depth|usedCore)")
_DECLARES_A_VARIABLE = re.compile(r"(?:auto|(?:\w+::)*MatmulApiStaticTiling)\s+(\w+)\s*=\s*")
_COMMENT_ABOVE = re.compile(r"(?:^[ \t]*(?://|/\*|\*).*\n)*[ \t]*\Z", re.MULTILINE)


def set_matmul_tiling(change: SetMatmulTiling, tree: SourceTree) -> Iterator[Way]:
    sources, path = SourceIndex(tree), tree.path_of(change.location)
    if path and is_python(path):
        yield from distinct(_ways_in_python(sources, change), NoPatchError(_NO_TILER, change.location))
        return
    products = (product for launch in tree.program.launches for product in launch.products)
    if any(product.location == change.location and product.kind == "constant" for product in products):
        ways, reason = _ways_of_a_constant(sources, change), _NO_CONSTANT
    else:
        ways, reason = _ways_on_the_host(sources, change), _NO_TILER
    template = _to_mdl(sources) if change.needs_mdl else []
    yield from distinct(([*way, *template] for way in ways), NoPatchError(reason, change.location))


def _ways_on_the_host(sources: SourceIndex, change: SetMatmulTiling) -> Iterator[list[Edit]]:
    """Sets the fields that stay, too. The vendor's tiler may choose others, which need not fit the rest."""
    fields = change.tiling.fields
    for tiler in tilers_in(sources):
        tiling = sources.text_of(tiler.call.arguments[0])
        owner = f"{tiling[1:]}->" if tiling.startswith("*") else f"{tiling}."
        line = owner + ("set_{}({});" if _USES_SETTERS.search(tiler.text) else "{} = {};")
        bases, call = tiler.calling("SetFixSplit", [fields[name] for name in _BASES])
        values, lines = tiler.setting(fields, fields.keys() - _BASES, line)
        yield [*with_numbers(sources, bases | values), *call, *lines]
        values, lines = tiler.setting(fields, fields.keys(), line)
        yield [*with_numbers(sources, values, at_constants=False), *lines]


def _ways_of_a_constant(sources: SourceIndex, change: SetMatmulTiling) -> Iterator[list[Edit]]:
    """The base sizes go into the configuration, as the library reads them there too."""
    fields, before = change.tiling.fields, change.before.fields
    bases = {
        value: fields[name]
        for name, value in _bases_in_configurations(sources)
        if fields[name] != before[name] and number_of(sources, value) in (before[name], None)
    }
    if not bases and any(fields[name] != before[name] for name in _BASES):
        return
    steps = {name: number for name, number in fields.items() if name not in _BASES}
    for call in (call for call in sources.calls("GetMatmulApiTiling") if call.arguments):
        values, lines = _setting_a_constant(CallAndContext(sources, call), steps)
        yield [*with_numbers(sources, bases | values), *lines]
        yield [*with_numbers(sources, bases | values, at_constants=False), *lines]


def _bases_in_configurations(sources: SourceIndex) -> Iterator[tuple[str, Expression]]:
    for call in sources.calls("MatmulShapeParams"):
        yield from zip(_BASES, call.arguments[len(_BASES) :], strict=False)  # after the core's sizes
    for target, value, _ in sources.assignments():
        if target.kind == "field" and target.word in _BASES_IN_CONFIG:
            yield _BASES[_BASES_IN_CONFIG.index(target.word)], value


def _setting_a_constant(made: CallAndContext, fields: Mapping[str, int]) -> Rewritten:
    """A tiling that is `constexpr` at once cannot be changed, so it passes through a new function."""
    text, call = made.text, made.call
    if declared := _DECLARES_A_VARIABLE.fullmatch(text, made.statement.start, call.start):
        return made.setting(fields, fields.keys(), declared[1] + ".{} = {};")
    name = made.file.unused_name("WithSteps")
    lines = [
        f"__aicore__ inline constexpr MatmulApiStaticTiling {name}(MatmulApiStaticTiling tiling)",
        "{",
        *(f"    tiling.{field} = {number};" for field, number in fields.items()),
        "    return tiling;",
        "}",
        "",
    ]
    newline, place = made.file.newline, _before_the_declaration(made)
    return {}, [
        Edit(made.path, place, place, "".join(line + newline for line in lines)),
        Edit(made.path, call.start, call.end, f"{name}({text[call.start : call.end]})"),
    ]


def _before_the_declaration(made: CallAndContext) -> int:
    """The start of the outermost declaration around the call, or of the comment above it."""
    *_, outermost = made.statement, *made.statement.around()
    start = outermost.start
    comment = _COMMENT_ABOVE.search(made.text, 0, start)
    return comment.start() if comment else start


def _to_mdl(sources: SourceIndex) -> list[Edit]:
    """Gives the template MDL to each Matmul that has Norm, which is the default."""
    edits = []
    for call in sources.calls("Matmul<>", "MatmulImpl<>"):
        match call.arguments:
            case (_, _, _, _, configuration, *_):
                for value in _made_from(sources, configuration):
                    edits += _in_place_of_norm(sources, value)
            case (_, _, _, bias):
                edits.append(Edit(bias.path, bias.end, bias.end, ", CFG_MDL"))
            case (_, _, c):  # the bias has the type of C by default
                edits.append(Edit(c.path, c.end, c.end, f", {sources.text_of(c)}, CFG_MDL"))
    if not edits:
        raise NoPatchError(Message("the Matmul has a configuration of its own, which must become one of MDL"))
    return edits


def _made_from(sources: SourceIndex, configuration: Expression) -> set[Expression]:
    """All that it is made from, through variables and the user's functions."""
    found, waiting = set[Expression](), [configuration]
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.operands
            if value.is_variable:
                waiting += sources.settings(value)
            elif value.kind == "call":
                waiting += sources.results_of(value)
    return found


def _in_place_of_norm(sources: SourceIndex, value: Expression) -> list[Edit]:
    text = sources.text_of(value)
    if value.word == "CFG_NORM":
        return [replaced(value, text.replace("CFG_NORM", "CFG_MDL"))]
    if value.word == "GetMMConfig" and "CONFIG_NORM" in text:
        start = value.start + text.index("CONFIG_NORM")
        return [Edit(value.path, start, start + len("CONFIG_NORM"), "CONFIG_MDL")]
    if value.word == "GetNormalConfig" and len(value.operands) <= 3:  # the later ones have no twin in MDL
        arguments = [*map(sources.text_of, value.operands)]
        if len(arguments) == 3:
            arguments.insert(2, "0")  # doMTE2Preload
        return [replaced(value, f"{text[: text.index(value.word)]}GetMDLConfig({', '.join(arguments)})")]
    return []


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

"""What the source shows about variables and tensors. Unlike what a run shows, it holds for every shape."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from aicprof.patches.lines.places import Place
from aicprof.patches.lines.statements import NAME, ParsedFile, Shape, Statement, TextRange

FLOATS = ("half", "float")
# A number, which may be in a cast: `1.0f`, `(half)1` or `static_cast<T>(0)`.
LITERAL = re.compile(r"(?:\([\w:]+\)|[\w:.<>]+\()?\s*[\d.]+[fFuU]?\s*\)?")

_DECLARATION = re.compile(
    r"(?:const(?:expr)?\s+)?(?P<type>[\w:]+(?:<[^=;]*>)?)\s+(?P<name>\w+)\s*(?:=|(?=\{))\s*(?P<value>[^;]*);"
)
_FROM_A_BUFFER = re.compile(
    r"(?:this->)?(?P<owner>\w+)\.(?:template\s+)?(?P<call>Get|AllocTensor|DeQue)<(?P<type>\w+)>\([^()]*\)"
)
CALLED = re.compile(r"(\w+)\s*(?:<[\w:, ]*>)?\s*\(")
_PURE_CALL = re.compile(
    r"static_cast|sizeof|half|float|u?int\d*(_t)?|Get|GetSize|ReinterpretCast|GetBlock(Idx|Num)"
)
# The calls that write only their first argument, element by element, by the number of their tensors.
_ELEMENTWISE = {
    1: "duplicate",
    2: "abs absolute adds cast exp leakyrelu ln maxs mins muls reciprocal relu rsqrt sqrt",
    3: "add addrelu div max maximum min minimum mul sub subrelu",
}
_ACCUMULATING = {2: "axpy", 3: "fusedmuladd muladddst"}


class Declaration(NamedTuple):
    statement: Statement
    type: str
    name: str
    value: str


class Origin(NamedTuple):
    """A tensor that starts where a buffer starts. `owner` is its queue, its TBuf or its static address."""

    owner: str
    is_queued: bool
    type: str


class VectorCall(NamedTuple):
    """An element-wise call. `others` are its arguments after the tensors."""

    dst: str
    sources: list[str]
    others: list[str]
    accumulates: bool

    @property
    def tensors(self) -> list[str]:
        return [self.dst, *self.sources]

    def overwrites(self, tensor: str) -> bool:
        is_read = self.accumulates or name_of(tensor) in map(name_of, self.sources)
        return self.dst == tensor and not is_read


def name_of(code: str) -> str:
    """`xGm` for `this->xGm[offset]`, and for `xGm.ReinterpretCast<T>()`."""
    names = NAME.findall(re.split(r"\[|\.(?:template|Reinterpret)", code)[0])
    return names[-1] if names else ""


def mentions(code: str, name: str) -> bool:
    return name in NAME.findall(code)


def is_pure(code: str) -> bool:
    """Whether it changes nothing, and gives the same value while its variables stay the same."""
    has_effects = re.search(r"\+\+|--|(?<![=!<>])=(?!=)", code)
    return not has_effects and all(map(_PURE_CALL.fullmatch, CALLED.findall(code)))


def is_constant(code: str) -> bool:
    """Whether it is a number, or a name in capitals."""
    return bool(LITERAL.fullmatch(code.removeprefix("-")) or re.fullmatch("[A-Z][A-Z0-9_]+", code))


def is_float(scalar: str, file: ParsedFile) -> bool:
    """Whether it is a number of that type, or each declaration of this name in the file says so."""
    name = re.escape(scalar.removeprefix("this->"))
    types = {*re.findall(rf"(\w+)[ \t]+{name}\s*[=;,)]", file.text)} - {"return"}
    return bool(re.fullmatch(r"-?[\d.]+(?:e-?\d+)?f", scalar)) or types == {"float"}


def as_type(scalar: str, wanted: str, file: ParsedFile) -> str:
    """A Vector call takes only a scalar of its tensors' type."""
    is_cast = re.fullmatch(rf"\({wanted}\)[\w.]+|(?:{wanted}|static_cast<{wanted}>)\([^()]*\)", scalar)
    is_right = is_cast or (wanted == "float" and is_float(scalar, file))
    return scalar if is_right else f"static_cast<{wanted}>({scalar})"


def grouped(code: str) -> str:
    """The code as an operand of any operator."""
    is_one_term = re.fullmatch(r"(?:[\w.:]|->)+|\w+(?:<\w+>)?\([^()]*\)", code)
    return code if is_one_term else f"({code})"


def parameters(file: ParsedFile, function: Statement) -> list[str]:
    """In C++, the signature is the last call before the body. Python has a name before its type."""
    if not function.calls:
        return []
    return [name_of(re.split(r"=|(?<!:):(?!:)", file[span])[0]) for span in function.calls[-1].arguments]


def declared_by(place: Place) -> Declaration | None:
    """None unless the statement declares one variable of C++, with its value."""
    match = _DECLARATION.fullmatch(place.text)
    if not match or re.search(r",\s*\w+\s*=(?!=)", match["value"]):
        return None
    return Declaration(place.statement, match["type"], match["name"], match["value"].strip())


def declaration_of(name: str, place: Place) -> Declaration | None:
    """That of the local variable which the statement sees by this name."""
    file, statement = place
    for level in (statement, *statement.around()):
        if level.shape is Shape.DEFINITION:
            break
        for earlier in level.body[: level.body.index(level)]:
            declared = declared_by(Place(file, earlier))
            if declared and declared.name == name:
                return declared
    return None


def keeps_its_value(file: ParsedFile, declared: Declaration) -> bool:
    rest = TextRange(declared.statement.end, declared.statement.body[-1].end)
    return not file.assigned_name(declared.name, rest)


def origin_of(name: str, place: Place) -> Origin | None:
    """None unless each value that the tensor gets is a whole buffer of the same owner."""
    file, function = place.file, place.statement.function
    if function is None or name in parameters(file, function):
        return None
    declared = declaration_of(name, place)
    scope = file.text[declared.statement.start : declared.statement.body[-1].end] if declared else file.text
    static = re.findall(rf"LocalTensor<(\w+)>\s+{name}\([\w:]+,\s*([^,;]+),[^;]*\);", file[function])
    if len(static) == 1 and not _values_of(name, file[function]):
        element, address = static[0]
        return Origin(address, is_queued=False, type=element)
    matches = [_FROM_A_BUFFER.fullmatch(value) for value in _values_of(name, scope)]
    origins = [Origin(match["owner"], match["call"] != "Get", match["type"]) for match in matches if match]
    is_alike = len({(origin.owner, origin.type) for origin in origins}) == 1
    return origins[-1] if is_alike and all(matches) else None


def element_type(tensor: str, place: Place) -> str:
    """As the source spells it, such as `float` or `T`. It is empty if that is not clear."""
    name, function = name_of(tensor), place.statement.function
    if "Reinterpret" in tensor or function is None:
        return ""
    if origin := origin_of(name, place):
        return origin.type
    declared = re.compile(rf"LocalTensor<(\w+)>[\s&]*(?:\w+\s*,\s*)*{name}\b")
    types = {*(declared.findall(place.file[function]) or declared.findall(place.file.text))}
    return types.pop() if len(types) == 1 else ""


def may_be_the_same(one: str, other: str, place: Place) -> bool:
    """Whether two tensors have one name, one is made from the other, or a caller gives one for both."""
    file, function = place.file, place.statement.function
    one, other = name_of(one), name_of(other)
    if one == other or function is None:
        return True
    for made, source in ((one, other), (other, one)):
        if any(mentions(value, source) for value in _values_of(made, file.text)):
            return True
    names = parameters(file, function)
    if one not in names or other not in names:
        return False
    given = ([*map(name_of, call.arguments)] for call in calls_of(file, function))
    return any(
        tensors[names.index(one)] == tensors[names.index(other)]
        for tensors in given
        if len(tensors) == len(names)
    )


def calls_of(file: ParsedFile, function: Statement) -> Iterator[Place]:
    """The statements of its class, or else of its file, that call a function of this name."""
    for statement in file.statements if function.calls else ():
        is_near = function.parent is None or function.parent.holds(statement)
        is_call = statement.shape is not Shape.DEFINITION and statement.calls_one_of(function.calls[-1].name)
        if is_near and is_call and statement.function is not function.parent:
            yield Place(file, statement)


def uses_the_mask_as_set(place: Place) -> bool:
    """Whether the template of its call gets `false` for `isSetMask`."""
    return mentions(place.text.partition("(")[0], "false")


def vector_call(place: Place) -> VectorCall | None:
    file, statement = place
    if statement.shape is not Shape.CALL or statement.calls[0].receiver not in ("", "AscendC::", file.api):
        return None
    if uses_the_mask_as_set(place):
        return None
    name, arguments = statement.calls[0].name.lower().replace("_", ""), place.arguments
    for table in (_ELEMENTWISE, _ACCUMULATING):
        for tensors, names in table.items():
            if name in names.split() and len(arguments) > tensors:
                dst, *sources = arguments[:tensors]
                return VectorCall(dst, sources, arguments[tensors:], table is _ACCUMULATING)
    return None


def is_read_later(tensor: str, count: str, place: Place) -> bool:
    """Whether anything after the statement, in this pass or another, may read what the tensor then holds."""
    file, statement = place
    name = name_of(tensor)

    def ends_its_use(user: Statement) -> bool:
        call = vector_call(Place(file, user))
        is_overwritten = call and call.overwrites(tensor) and call.others[-1] == count
        return bool(is_overwritten or user.calls_one_of("FreeTensor"))

    users = [other for other in statement.body if mentions(file[other], name)]
    if later := [user for user in users if user.start > statement.start]:
        return not ends_its_use(later[0])
    declared = declaration_of(name, place)
    if not declared or mentions(file.text[statement.end : declared.statement.body[-1].end], name):
        return True
    first = next(user for user in users if user is not declared.statement)
    return mentions(file.text[declared.statement.end : first.start], name) or not ends_its_use(first)


def _values_of(name: str, code: str) -> list[str]:
    return re.findall(rf"\b{name}\s*=(?!=)\s*([^;]*?)\s*(?:;|,\s*(?=\w+\s*=))", code)

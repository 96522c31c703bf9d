"""What a file says about its values, in terms that C++ and Python share. Places are offsets in its text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

LAUNCH = "<<<>>>"  # the name of the call whose first argument is a launch's number of blocks

# A `member` is `this->name`, and a `field` is that of any other object. A `choice` has its two branches.
Kind = Literal["number", "name", "member", "field", "operator", "call", "choice", "other"]


class Expression(NamedTuple):
    """`word` is its number, name or operator. Casts and brackets around it are not part of it."""

    kind: Kind
    word: str
    path: Path
    start: int
    end: int
    operands: tuple["Expression", ...] = ()

    @property
    def is_variable(self) -> bool:
        return self.kind in ("name", "member", "field")

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


class FormalParameter(NamedTuple):
    """The `function` of a template is called `Name<>`, and that of a Python kernel `name[]`.

    `arity` has the numbers of arguments that a call of it can have.
    """

    function: str
    position: int
    arity: range
    default: Expression | None = None
    is_reference: bool = False


class Local(NamedTuple):
    """A local variable or a parameter, which can be used from `start` to `end`."""

    name: str
    start: int
    end: int
    parameter: FormalParameter | None = None


class Assignment(NamedTuple):
    """It `is_correction` if it depends on the variable's own value, as `if (n > most) n = most` does."""

    target: Expression
    value: Expression
    is_correction: bool = False


class CallInSource(NamedTuple):
    """`start` and `end` include the object that it is called on, as far as that is known."""

    name: str
    arguments: tuple[Expression, ...]
    start: int
    end: int
    keywords: tuple[tuple[str, Expression], ...] = ()

    def argument(self, position: int, keyword: str = "") -> Expression | None:
        if position < len(self.arguments):
            return self.arguments[position]
        return dict(self.keywords).get(keyword)


class Owner(NamedTuple):
    """The text of a class, or of a method that is defined outside it."""

    name: str
    start: int
    end: int


@dataclass
class Facts:
    """`records` has the fields of each struct, in order, and `results` what each function returns."""

    locals: list[Local] = field(default_factory=list)
    assignments: list[Assignment] = field(default_factory=list)
    calls: list[CallInSource] = field(default_factory=list)
    owners: list[Owner] = field(default_factory=list)
    records: dict[str, list[str]] = field(default_factory=dict)
    results: dict[str, list[Expression]] = field(default_factory=dict)

    def local_of(self, variable: Expression) -> Local | None:
        """The innermost declaration that a name refers to. None for a member or a global."""
        if variable.kind != "name":
            return None
        visible = (
            local
            for local in self.locals
            if local.name == variable.word and local.start <= variable.start < local.end
        )
        return max(visible, key=lambda local: local.start, default=None)

    def owner_at(self, offset: int) -> str | None:
        around = (owner for owner in self.owners if owner.start <= offset < owner.end)
        innermost = max(around, key=lambda owner: owner.start, default=None)
        return innermost.name if innermost else None

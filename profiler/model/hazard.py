"""What would hang, or could give a wrong result, on the chip. docs/hazards.md has each rule."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import force_setattr

from aicprof.profiler.base.location import NOWHERE, Location
from aicprof.profiler.base.messages import Message, sentences

Severity = Literal["error", "warning", "note"]


class HazardKind(NamedTuple):
    """A hazard of an `advisory` kind casts no doubt on the result of this run."""

    severity: Severity
    title: Message
    advisory: bool = False


# Hazards are reported in this order.
KINDS = {
    "race": HazardKind("error", Message("race")),
    "stale-read": HazardKind("error", Message("stale read")),
    "unwritten-value": HazardKind("error", Message("unwritten value")),
    "workspace-overrun": HazardKind("error", Message("write past the workspace")),
    "overrun": HazardKind("error", Message("overrun of a buffer")),
    "queue-overflow": HazardKind("error", Message("queue overflows")),
    "division-by-zero": HazardKind("error", Message("division by zero")),
    "watched-access": HazardKind("error", Message("access to watched memory")),
    "mode-left-on": HazardKind("error", Message("mode left on")),
    "wrapped-value": HazardKind("error", Message("value that wrapped")),
    "narrowed-value": HazardKind("error", Message("value that was narrowed")),
    "flag-set-twice": HazardKind("error", Message("flag set twice")),
    "flag-in-use": HazardKind("error", Message("flag id in use")),
    "flag-counter": HazardKind("error", Message("flag counter overflows")),
    "invalid-sync": HazardKind("error", Message("synchronisation that hangs")),
    "overlap": HazardKind("error", Message("operands overlap")),
    "scratch-too-small": HazardKind("error", Message("scratch buffer too small")),
    "reserved-ub": HazardKind("error", Message("reserved UB in use")),
    "too-many-buffers": HazardKind("error", Message("too many buffers")),
    "invalid-argument": HazardKind("error", Message("invalid argument")),
    "unchecked": HazardKind("warning", Message("not checked")),
    "flag-left-set": HazardKind("warning", Message("flag left set")),
    "unwritten-read": HazardKind("warning", Message("bytes that nothing stored")),
    "use-after-free": HazardKind("warning", Message("tensor used outside its turn")),
    "queue-misuse": HazardKind("warning", Message("queue calls out of order")),
    "packed-rows": HazardKind("warning", Message("rows are not packed")),
    "unknown-mask": HazardKind("warning", Message("mask is not known")),
    "discouraged": HazardKind("warning", Message("against the reference"), advisory=True),
    "compiler-race": HazardKind("warning", Message("race in the compiler's code"), advisory=True),
    "past-the-end": HazardKind("warning", Message("access past a buffer's end"), advisory=True),
    "coarse-result": HazardKind("warning", Message("coarse on the chip"), advisory=True),
    "short-scratch": HazardKind("note", Message("little scratch memory"), advisory=True),
    "needless-sync": HazardKind("note", Message("needless synchronisation"), advisory=True),
}

# Most pages of the vendor's reference have the name of a call. These have a title, which is translated.
CROSS_CORE_SYNC_PAGE = Message("Synchronisation between cores")
AUTO_SYNC_PAGE = Message("Automatic synchronisation")
_PAGE_TITLES = {str(title): title for title in (CROSS_CORE_SYNC_PAGE, AUTO_SYNC_PAGE)}


class Hazard(Struct, frozen=True):
    """One broken rule on one line. `count` is how often it happened, over all blocks.

    `callers` are the lines through which `location` was reached, the innermost first. `other_location` is the
    second line, if two are involved. `sync` names the flag or barrier concerned. `page` is the page of the
    vendor's API reference that has the rule. `severity` follows from `kind`.
    """

    kind: str
    kernel: str
    location: Location
    message: Message
    advice: Message
    count: int
    other_location: Location = NOWHERE
    sync: str = ""
    callers: tuple[Location, ...] = ()
    other_callers: tuple[Location, ...] = ()
    page: str = ""
    severity: Severity = "note"
    silenced: bool = False

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"there is no kind of hazard {self.kind!r}")
        force_setattr(self, "severity", KINDS[self.kind].severity)

    @property
    def fix(self) -> Message:
        """The advice, with the vendor's page if there is one."""
        if not self.page:
            return self.advice
        page = _PAGE_TITLES.get(self.page, self.page)
        return Message("{advice} (Vendor's page: {page})", advice=self.advice, page=page)

    @property
    def text(self) -> Message:
        """The whole hazard on one line."""
        message = sentences(self.message, self.fix)
        return Message(
            "{location}: {kind}: {message}", location=self.location, kind=self.kind, message=message
        )

    @property
    def is_error(self) -> bool:
        return self.severity == "error" and not self.silenced

    @property
    def is_warning(self) -> bool:
        return self.severity == "warning" and not self.silenced

"""The one data model: what every source becomes, and all that an analyzer sees.

A profile is a set of tables. `Launches` has the tasks, and `Counters` how busy each pipe was in them. Where
the source has a timeline of instructions, `Events` has its bars: each lies on one of the `Lanes`, and has one
of the `Labels`. A column that is named after a table, such as `launch` or `lane`, holds row numbers of it.

Times are picoseconds from the start of the first launch.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field
from msgspec.structs import force_setattr

from aicprof.profiler.base.messages import Message, as_text
from aicprof.profiler.model.application import Arrows, CallTotals, Samples, Spans, Tracks, Transfers
from aicprof.profiler.model.chip import MODEL, Chip
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.program import L2State, Program
from aicprof.profiler.model.table import Bools, Floats, Ints, Locations, Table, Texts

PS_PER_US = 1_000_000
MAX_PS = 2**62  # 53 days
_OWN_NAMES = {
    str(name): name
    for name in (
        Message("Issue"),
        Message("Scalar arithmetic"),
        Message("Scalar access"),
        Message("Workspace copy"),
    )
}
COMMUNICATION = "COMMUNICATION"
LONGEST_START_UP_US = 25  # in real profiles, a task with even cores outlasts them by at most 21 µs


def older_times_note(model: int | None) -> Message:
    """The note for a trace whose times come from an older timing model."""
    return Message(
        "The times of this trace are those of version {model} of the timing model. For an estimated gain, "
        "the plan or a what-if, the kernel is simulated again with today's model, both with and without "
        "the change.",
        model=model,
    )


class WhatIf(Struct, frozen=True):
    """What was changed in a run before it was simulated again, and how long it took without that."""

    changes: tuple[Message, ...]
    base_duration_us: float


class Source(Struct, frozen=True):
    """Where a profile came from. `notes` are what a reader must know to trust its numbers.

    `only` says which step or kernels it was narrowed to. `incomplete` are the notes that say that launches
    are missing.
    """

    format: str
    simulated: bool
    chip: str | None = None
    name: str = ""
    params: dict[str, str] = {}
    notes: tuple[Message, ...] = ()
    l2: L2State | None = None
    rank: int | None = None
    only: dict[str, str] = {}
    whatif: WhatIf | None = None
    incomplete: tuple[Message, ...] = ()
    model: int | None = None  # the version of the timing model, in a profile that aicprof simulated
    uncounted: bool = False  # whether a C++ kernel's scalar arithmetic was not counted
    first_model: int | None = None  # the version when the program was recorded, if that is not `model`

    @property
    def has_older_times(self) -> bool:
        """Whether an older timing model gave its times, so that today's cannot be compared with them."""
        return self.model is not None and self.model < MODEL

    def __post_init__(self) -> None:
        force_setattr(self, "name", as_text(self.name))
        force_setattr(self, "chip", self.chip and as_text(self.chip))
        force_setattr(self, "params", _as_texts(self.params))
        force_setattr(self, "only", _as_texts(self.only))


def _as_texts(values: dict[str, str]) -> dict[str, str]:
    return {as_text(key): as_text(value) for key, value in values.items()}


class Launches(Table):
    """A row for each task, in start order. `unit` is msprof's task type, such as `AI_VECTOR_CORE`.

    `call` and `operator` are the spans of the host that launched it, at `queued_ps`. `model` is its compiled
    graph. `transit_us` is how long a collective moved data. `cold` is 1 for a simulated launch that paid the
    chip's `task.cold` costs, and `fetch_us` is then the longest that one of its cores waited for its code.
    """

    name: Texts
    type: Texts
    unit: Texts
    start_ps: Ints
    duration_ps: Ints
    blocks: Ints
    device: Ints
    stream: Ints
    step: Ints
    input_shapes: Texts
    input_types: Texts
    input_formats: Texts
    output_shapes: Texts
    output_types: Texts
    output_formats: Texts
    task: Ints
    model: Ints
    clock_mhz: Floats
    rated_mhz: Floats
    call: Ints
    operator: Ints
    queued_ps: Ints
    transit_us: Floats
    cold: Ints
    fetch_us: Floats

    @property
    def devices(self) -> list[int]:
        return [*np.unique(self.device[self.device >= 0]).tolist()]

    @property
    def end_ps(self) -> Ints:
        return self.start_ps + self.duration_ps


class Counters(Table):
    """A row for each core that ran in a launch.

    Where a source adds up all cores of a kind, `core` is unknown, cycles are their sum and times
    their mean. `fixpipe_wait_cycles` are those of `fixpipe_cycles` that are a wait at a unit flag.
    """

    launch: Ints
    kind: Ints
    core: Ints
    cycles: Floats
    time_us: Floats
    scalar_cycles: Floats
    mte2_cycles: Floats
    mte1_cycles: Floats
    vec_cycles: Floats
    mac_cycles: Floats
    fixpipe_cycles: Floats
    mte3_cycles: Floats
    fixpipe_wait_cycles: Floats
    scalar_us: Floats
    mte2_us: Floats
    mte1_us: Floats
    vec_us: Floats
    mac_us: Floats
    fixpipe_us: Floats
    mte3_us: Floats
    bank_conflict_cycles: Floats
    group_conflict_cycles: Floats
    gm_bytes: Floats
    l2_hit_bytes: Floats
    hbm_bytes: Floats
    l2_hits: Floats
    l2_requests: Floats

    def busy_cycles(self, *pipes: Pipe) -> Floats:
        """A row for each of `pipes`, and a column for each core. Fixpipe's known waits are left out."""
        waits = np.nan_to_num(self.fixpipe_wait_cycles)
        return np.array([self[f"{pipe.counter}_cycles"] - waits * (pipe is Pipe.FIX) for pipe in pipes])


class Readings(Table):
    """The counters that no metric uses, as the chip gave them: a row for each core, or for each launch."""

    launch: Ints
    name: Texts
    value: Floats


class InstructionSums(Table):
    """What a simulator summed for one core, where its trace is absent: by instruction, or by source line.

    A row has a `name` and a `pipe`, or a `location`. Rows overlap in time, so they cannot be added up.
    """

    launch: Ints
    core: Texts
    name: Texts
    pipe: Texts
    location: Locations
    calls: Ints
    cycles: Floats
    time_us: Floats


class Lanes(Table):
    """The rows of the timeline: one for each pipe of each core."""

    kind: Ints
    core: Ints
    pipe: Ints


class Labels(Table):
    """The descriptions that events share. `inserted` is 1 for synchronisation that the compiler added.

    `parent` and `callers` are as in a `Form`, with a line of text for each caller.
    """

    name: Texts
    role: Ints
    location: Locations
    inserted: Ints
    kind: Ints
    parent: Texts
    callers: Texts

    def title(self, row: int) -> str:
        """Its name, as a message where that is our own word and not the name of a call."""
        name: str = self.name[row]
        return _OWN_NAMES.get(name, name)

    @property
    def call(self) -> Texts:
        """The call that the user wrote."""
        return np.array([parent or self.title(row) for row, parent in enumerate(self.parent)], object)


class Events(Table):
    """What a lane did and when. The events of a lane do not overlap, and only `Role.WORK` is busy.

    On the chip, instructions of one pipe do overlap. The pipe takes an instruction `lead_ps` before its event
    starts, during the latency of the one before. It is free for the next one `latency_ps` before the event
    ends.
    """

    launch: Ints
    lane: Ints
    label: Ints
    start_ps: Ints
    end_ps: Ints
    instruction: Ints
    lead_ps: Ints
    latency_ps: Ints

    @property
    def has_latency(self) -> bool:
        """Whether `lead_ps` and `latency_ps` are known. They are not in older traces."""
        return bool(self.latency_ps[0] >= 0)

    def parts(self, labels: Bools, lanes: Bools) -> Iterator["Events"]:
        """The events with these labels on these lanes, in one or more parts that need not have latencies.

        On one core, the events of two parts do not overlap in time.
        """
        yield self.take(labels[self.label] & lanes[self.lane])

    def by_cores(self, links: "Links") -> Iterator[tuple["Events", "Links"]]:
        """All events with their links, in one or more parts. A part has whole cores of a launch."""
        yield self, links

    def behind_the_ends(self, links: "Links") -> tuple["Events", "Links"]:
        """The events of at least those cores on which the end of a launch depends, and their links."""
        return self, links

    def starts_ps(self) -> tuple[Ints, Ints]:
        """The launch and the start of some events, among which is the first of each launch."""
        return self.launch, self.start_ps


class Links(Table):
    """Each leads from the event that set a flag to the event that waited for it."""

    source: Ints
    target: Ints


class Marks(Table):
    """The ranges that a kernel named. A single mark ends where it starts."""

    launch: Ints
    kind: Ints
    core: Ints
    name: Texts
    location: Locations
    start_ps: Ints
    end_ps: Ints

    def depths(self) -> Ints:
        """For each mark, the first row of its core in which it overlaps no other mark."""
        depths = np.zeros(len(self), np.int64)
        row_ends_by_core: dict[tuple[int, int], list[int]] = {}
        for mark in np.lexsort((-self.end_ps, self.start_ps)).tolist():
            row_ends = row_ends_by_core.setdefault((self.kind[mark], self.core[mark]), [])
            free_rows = (row for row, end_ps in enumerate(row_ends) if end_ps <= self.start_ps[mark])
            depth = depths[mark] = next(free_rows, len(row_ends))
            if depth == len(row_ends):
                row_ends.append(self.end_ps[mark])
            else:
                row_ends[depth] = self.end_ps[mark]
        return depths


class Profile(Struct, frozen=True):
    """All that is known of one run. A table that the source could not fill is empty.

    `files` holds source text by file name. `hazards` is None if the run was not checked for hazards.
    """

    source: Source
    launches: Launches
    counters: Counters
    lanes: Lanes = field(default_factory=Lanes)
    labels: Labels = field(default_factory=Labels)
    events: Events = field(default_factory=Events)
    links: Links = field(default_factory=Links)
    files: dict[str, str] = {}
    program: Program | None = None
    chip: Chip | None = None
    marks: Marks = field(default_factory=Marks)
    readings: Readings = field(default_factory=Readings)
    tracks: Tracks = field(default_factory=Tracks)
    spans: Spans = field(default_factory=Spans)
    arrows: Arrows = field(default_factory=Arrows)
    samples: Samples = field(default_factory=Samples)
    transfers: Transfers = field(default_factory=Transfers)
    call_totals: CallTotals = field(default_factory=CallTotals)
    hazards: tuple[Hazard, ...] | None = None
    instruction_sums: InstructionSums = field(default_factory=InstructionSums)

    @property
    def is_modelled(self) -> bool:
        """Whether its counters are those of aicprof's own model, which alone knows what reaches HBM."""
        return bool(len(self.counters)) and not np.isnan(self.counters.hbm_bytes).any()

    def __repr__(self) -> str:
        return f"<Profile of {self.source.name}: {len(self.launches)} launches, {len(self.events)} events>"

"""The tables of a `Profile` that are about a whole application: the host, streams, links and samples.

Their times count from the first launch's start too, so what the host did before it is negative.
"""

from enum import IntEnum

from aicprof.profiler.model.table import Floats, Ints, Table, Texts

# The series of `Samples` that analyzers know.
CLOCK = "AI Core clock, MHz"
ALLOCATED, RESERVED = "memory in tensors, MiB", "memory reserved by the framework, MiB"
PROCESS_MEMORY, DEVICE_MEMORY = "memory of the process, MiB", "memory in use on the device, MiB"


class Activity(IntEnum):
    """Trace files hold these values: never renumber them."""

    OTHER = 0
    OPERATOR = 1  # of a framework
    CALL = 2  # of the runtime
    SYNC = 3  # a call that waits for the device
    HOST_COPY = 4  # a call that copies, and waits for that
    COPY = 5  # on a stream
    DVPP = 6
    GRAPH = 7  # a stream's wait for the graph that it replays
    STEP = 8


class Tracks(Table):
    """The timeline's rows, apart from the cores'. One with a `stream` holds that stream's launches too."""

    group: Texts
    name: Texts
    device: Ints
    stream: Ints


class Spans(Table):
    """Whatever takes time, and is neither a launch nor an instruction. Those of a track may nest."""

    track: Ints
    name: Texts
    activity: Ints
    start_ps: Ints
    end_ps: Ints


class Arrows(Table):
    """Between spans. Those that lead to a launch are columns of `Launches`."""

    name: Texts
    from_track: Ints
    from_ps: Ints
    to_track: Ints
    to_ps: Ints


class Samples(Table):
    series: Texts
    device: Ints
    time_ps: Ints
    value: Floats


class Transfers(Table):
    """What a collective moved over one type of link. `transit_us` is summed over the links of that type."""

    launch: Ints
    link: Texts
    size_bytes: Floats
    transit_us: Floats


class CallTotals(Table):
    """The host's calls by name, where they were not recorded one by one."""

    name: Texts
    activity: Ints
    count: Ints
    total_us: Floats

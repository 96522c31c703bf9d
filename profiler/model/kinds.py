"""The kinds of instruction. Trace files hold the integer values: never renumber them."""

from enum import IntEnum


class Role(IntEnum):
    """What an instruction makes its pipe do. Only `WORK` keeps the pipe busy."""

    WORK = 0
    WAIT = 1
    SET = 2
    BARRIER = 3
    MARK = 4


class Kind(IntEnum):
    """What lowering, timing and the checks need to tell apart. `Add` and `Exp` are of one kind."""

    VECTOR = 0  # all work of the Vector pipe, a copy within UB too
    CUBE = 1
    COPY = 2
    SCALAR = 3
    ISSUE = 4  # only in a timeline: the scalar unit hands instructions to the other pipes
    SET_FLAG = 5
    WAIT_FLAG = 6
    ALLOC_TENSOR = 7
    EN_QUE = 8
    DE_QUE = 9
    FREE_TENSOR = 10
    CROSS_CORE_SET_FLAG = 11
    CROSS_CORE_WAIT_FLAG = 12
    POLL = 13  # a wait for a value in global memory
    PIPE_BARRIER = 14
    DRAIN = 15  # a barrier on all pipes inside a library call
    SYNC_ALL = 16
    MARK = 17
    TRACE_START = 18
    TRACE_STOP = 19
    RECORD_METRIC = 20
    READ_CLOCK = 21
    ARITHMETIC = 22  # only in a timeline: the scalar work before an instruction
    CALL = 23  # of a function that is not inlined
    RETURN = 24

    @property
    def role(self) -> Role:
        return _ROLES.get(self, Role.WORK)

    @property
    def op(self) -> str:
        """The name of its instructions, for a kind that has only one operation: `SetFlag`."""
        return "GetValue/SetValue" if self is Kind.SCALAR else self.name.title().replace("_", "")


WORKSPACE_COPY = "Workspace copy"  # in Triton, one that passes a tile between Cube and Vector cores
SCALAR_ACCESS = "Scalar access"  # the name of a `Kind.SCALAR` in Triton, which has no such call
QUEUE_CALLS = (Kind.ALLOC_TENSOR, Kind.EN_QUE, Kind.DE_QUE, Kind.FREE_TENSOR)
BETWEEN_CORES = (Kind.CROSS_CORE_SET_FLAG, Kind.CROSS_CORE_WAIT_FLAG, Kind.POLL)
_ROLES = {
    kind: role
    for role, kinds in {
        Role.SET: (Kind.SET_FLAG, Kind.CROSS_CORE_SET_FLAG, Kind.EN_QUE, Kind.FREE_TENSOR),
        Role.WAIT: (Kind.WAIT_FLAG, Kind.CROSS_CORE_WAIT_FLAG, Kind.DE_QUE, Kind.ALLOC_TENSOR, Kind.POLL),
        Role.BARRIER: (Kind.PIPE_BARRIER, Kind.DRAIN, Kind.SYNC_ALL),
        Role.MARK: (
            Kind.MARK,
            Kind.TRACE_START,
            Kind.TRACE_STOP,
            Kind.RECORD_METRIC,
            Kind.READ_CLOCK,
            Kind.CALL,
            Kind.RETURN,
        ),
    }.items()
    for kind in kinds
}

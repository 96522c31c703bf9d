"""Programs that are put together from forms, and not recorded. They need not be able to run."""

import random

import numpy as np

from aicprof.profiler.base.location import Location
from aicprof.profiler.base.messages import verbatim
from aicprof.profiler.model.code import CodeTables
from aicprof.profiler.model.cross_core import CrossCoreMode
from aicprof.profiler.model.hardware import CoreKind, Memory, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.program import Block, Buffer, Flag, Form, Launch, Operand, Program, with_addresses
from aicprof.profiler.model.scalar_work import WorkDone

TILE = 64
PLAIN, QUEUE, GLOBAL = range(4), 4, 5
BUFFERS = (
    *(Buffer("plain", verbatim("VECCALC"), Memory.UB, TILE * index, TILE) for index in PLAIN),
    Buffer("queue", verbatim("VECIN"), Memory.UB, 4096, TILE, count=2, producer=Pipe.MTE2, consumer=Pipe.V),
    Buffer("global", verbatim("x"), Memory.GM, 0, 1 << 30),
)
PIPES = (Pipe.S, Pipe.MTE2, Pipe.V, Pipe.MTE3)


def at(line):
    return Location.parse(f"kernel.py:{line}")


def read(buffer, size=TILE, **fields):
    return Operand("src", buffer, span=size, size_bytes=size, reads=True, dense=True, **fields)


def written(buffer, size=TILE, **fields):
    return Operand("dst", buffer, span=size, size_bytes=size, writes=True, dense=True, **fields)


def work(pipe, line, *operands):
    kind = {Pipe.S: Kind.SCALAR, Pipe.V: Kind.VECTOR}.get(pipe, Kind.COPY)
    return Form(kind, f"Work{pipe.name}", pipe, operands, location=at(line))


def flag(source, target, line, number=0):
    """A set and its wait."""
    fields = {"flag": Flag(source, target, number), "location": at(line)}
    return [Form.of(Kind.SET_FLAG, source, **fields), Form.of(Kind.WAIT_FLAG, target, **fields)]


def barrier(pipe, line):
    return Form.of(Kind.PIPE_BARRIER, pipe, location=at(line))


def program_of(*blocks, auto_sync=False, offset_of=lambda block, number: (block * 100_000 + number) * TILE):
    """Each block is a list of forms. By default, each instruction has a tile of global memory to itself."""
    numbers = {}
    columns = [np.array([numbers.setdefault(form, len(numbers)) for form in forms]) for forms in blocks]
    tables, has_address, made, start = CodeTables(), with_addresses([*numbers], BUFFERS), [], 0
    for index, column in enumerate(columns):
        parts = tables.add(column, offset_of(index, np.arange(len(column))), WorkDone(), has_address)
        made.append(Block(CoreKind.VECTOR, index, start, start + len(column), (), *parts))
        start += len(column)
    launches = (Launch("kernel", at(1), tuple(made)),)
    return Program(launches, (*tables.codes,), (*tables.addresses,), (*numbers,), BUFFERS, auto_sync, False)


class RandomKernel:
    """Nested loops with tails and odd trips. Most accesses of a `careful` one are put in order."""

    def __init__(self, seed):
        self.rng, self._line = random.Random(seed), 1
        self._careful = self.rng.random() < 0.6
        self.forms = [*self._statement(), *self._loop(depth=2), *self._stretch(depth=1)]

    def _next_line(self):
        self._line += 1
        return self._line

    def _stretch(self, depth):
        forms = []
        for _ in range(self.rng.randint(1, 3)):
            is_loop = depth and self.rng.random() < 0.3
            forms += self._loop(depth) if is_loop else self._statement()
        return forms

    def _loop(self, depth):
        rng = self.rng
        body, before, after = self._stretch(depth - 1), [], []
        for _ in range(rng.randint(0, 2)):  # flags that one trip sets for a later one
            its_set, wait = flag(*rng.sample(PIPES, 2), self._next_line(), rng.randrange(8))
            ahead = rng.choice([1] * 10 + [2, 3, 0])
            before += [its_set] * ahead
            after += [wait] * rng.choice([ahead, ahead, ahead, 0])
            body = [wait, *body, its_set]
        if rng.random() < 0.05:  # a flag that does not balance
            body.append(rng.choice(flag(*rng.sample(PIPES, 2), self._next_line())))
        if rng.random() < 0.3:
            body = [form for slot in range(2) for form in (*self._through_queue(slot), *body)]
        trips = [body] * min(rng.randint(8, 25), 2 + 700 * depth**2 // len(body))
        if rng.random() < 0.3:  # one trip, often the last, has a statement more
            cut = rng.randrange(len(body))
            trips[rng.choice([-1, rng.randrange(len(trips))])] = body[:cut] + self._statement() + body[cut:]
        tail = body[: rng.randrange(len(body))] if rng.random() < 0.1 else []
        return [*before, *(form for trip in trips for form in trip), *tail, *after]

    def _through_queue(self, slot):
        def call(kind, pipe):
            return Form.of(kind, pipe, operands=(Operand("tensor", QUEUE, slot),), location=at(1))

        filling = work(Pipe.MTE2, 1, written(QUEUE, slot=slot))
        using = work(Pipe.V, 1, read(QUEUE, slot=slot))
        first_half = call(Kind.ALLOC_TENSOR, Pipe.MTE2), filling, call(Kind.EN_QUE, Pipe.MTE2)
        return [*first_half, call(Kind.DE_QUE, Pipe.V), using, call(Kind.FREE_TENSOR, Pipe.V)]

    def _statement(self):
        rng, line = self.rng, self._next_line()
        match rng.choice(["work"] * 5 + ["flag"] * 3 + ["barrier", "mark", "call", "all cores"]):
            case "flag":
                return flag(*rng.sample(PIPES, 2), line)
            case "barrier":
                return [barrier(rng.choice([None, Pipe.V, Pipe.MTE2]), line)]
            case "mark":
                return [Form.of(Kind.READ_CLOCK, Pipe.S, location=at(line))]
            case "all cores":
                pipe = rng.choice(PIPES)
                raised = Flag(pipe, Pipe.S, 0, CrossCoreMode.ALL_OF_A_KIND)
                return [
                    Form.of(Kind.CROSS_CORE_SET_FLAG, pipe, flag=raised, location=at(line)),
                    Form.of(
                        Kind.CROSS_CORE_WAIT_FLAG, Pipe.S, flag=Flag(Pipe.S, Pipe.S, 0), location=at(line)
                    ),
                ]
            case "call":
                return [Form.of(Kind.CALL, Pipe.S), *self._statement(), Form.of(Kind.RETURN, Pipe.S)]
        pipe = rng.choice(PIPES)
        source = GLOBAL if pipe is Pipe.MTE2 else rng.choice(PLAIN)
        target = GLOBAL if pipe is Pipe.MTE3 else rng.choice(PLAIN)
        size = rng.choice([TILE] * 6 + [TILE // 2, TILE * 3 // 2])  # the last runs past its buffer
        forms = [work(pipe, line, written(target, size), read(source))]
        if self._careful and rng.random() < 0.5:
            return [*forms, barrier(None, self._next_line())]
        if self._careful:
            others = [other for other in PIPES if other is not pipe]
            forms += [form for other in others for form in flag(pipe, other, self._next_line())]
            forms += flag(rng.choice(others), pipe, self._next_line())
        return forms

"""The engine's speed, as a ratio to a bare SimPy pipeline."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import simpy

import aicprof
from aicprof import ascendc as ac
from benchmarks.speed.measuring import ROUNDS, Row, seconds

ELEMENTS, TILE = 8192 * 8192, 4096
ITEMS = 65_536


def bare_pipeline() -> None:
    """Three stages joined by Stores, each taking one tick for an item."""
    env = simpy.Environment()

    def stage(source: simpy.Store | None, sink: simpy.Store | None) -> Generator[simpy.Event, Any, None]:
        for item in range(ITEMS):
            if source is not None:
                yield source.get()
            yield env.timeout(1)
            if sink is not None:
                yield sink.put(item)

    first, second = simpy.Store(env, capacity=2), simpy.Store(env, capacity=2)
    for source, sink in ((None, first), (first, second), (second, None)):
        env.process(stage(source, sink))
    env.run()


@ac.kernel
def add(x: ac.GlobalTensor, y: ac.GlobalTensor, z: ac.GlobalTensor) -> None:
    """The vendor's one-core add: 12 instructions for each of 16,384 tiles, and 4 around them."""
    a, b, c = (ac.LocalTensor(ac.VECCALC, address, TILE, x.dtype) for address in (0, 0x8000, 0x10000))
    event = ac.HardEvent
    ac.set_flag(event.V_MTE2)
    ac.set_flag(event.MTE3_V)
    for offset in range(0, x.size, TILE):
        ac.wait_flag(event.V_MTE2)
        ac.data_copy(a, x[offset:], TILE)
        ac.data_copy(b, y[offset:], TILE)
        ac.set_flag(event.MTE2_V)
        ac.wait_flag(event.MTE2_V)
        ac.wait_flag(event.MTE3_V)
        ac.add(c, a, b, TILE)
        ac.set_flag(event.V_MTE2)
        ac.set_flag(event.V_MTE3)
        ac.wait_flag(event.V_MTE3)
        ac.data_copy(z[offset:], c, TILE)
        ac.set_flag(event.MTE3_V)
    ac.wait_flag(event.V_MTE2)
    ac.wait_flag(event.MTE3_V)


def rows(_: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    x, y = (rng.random(ELEMENTS, np.float32).astype(np.float16) for _ in range(2))
    z = np.zeros_like(x)

    def engine() -> None:
        analysis = aicprof.analyze(aicprof.run(lambda: add[1](x, y, z)), price=False)
        assert analysis.profile.hazards == ()
        aicprof.render(analysis)

    rounds = [(seconds(bare_pipeline), seconds(engine)) for _ in range(ROUNDS)]
    assert np.array_equal(z, x + y)
    bare, own = (min(column) for column in zip(*rounds, strict=True))
    yield Row("One-core add, to the bare pipeline", f"{own:.2f} s, {bare:.2f} s", own / bare, 3)

"""A property: break any one rule, anywhere in a correct kernel of random steps, and just that is found."""

import random

import numpy as np
import pytest

from aicprof import ascendc as ac
from aicprof.profiler.model.hardware import HardEvent
from aicprof.profiler.model.hazard import KINDS
from tests.rig import launch, source_at, ub

N, ROOM = 128, 1024  # floats: what a step works on, and the global memory that is its own on each core


class Step:
    """Each method keeps one rule, or breaks it on the line that says so. It has `x` to `z` filled in UB."""

    def __init__(self, rng, out, broken):
        self.rng, self.out, self.broken = rng, out, broken
        self.x, self.y, self.z = (ub(at * 0x2000, 8 * N) for at in rng.sample(range(8), 3))
        self.own = out[ac.get_block_idx() * ROOM :]
        for tensor in (self.x, self.y, self.z):
            ac.duplicate(tensor, 1 + ac.get_block_idx(), 8 * N)
        ac.pipe_barrier(ac.PIPE_ALL)

    def overlap(self):
        shift = self.rng.choice([8, 64, 72]) if self.broken else self.rng.choice([0, N])
        ac.adds(self.x[shift:], self.x, 1, N)  # overlap

    def widening(self):
        into = self.x if self.broken else self.y
        ac.cast(into, self.x.reinterpret_cast(ac.half), ac.RoundMode.CAST_NONE, N)  # overlap

    def mode(self):
        mode = self.rng.choice(["CAST_RINT", "CAST_FLOOR"]) if self.broken else "CAST_NONE"
        ac.cast(self.y, self.x.reinterpret_cast(ac.half), ac.RoundMode(mode), N)  # invalid-argument

    def scratch(self):
        work = ub(0x20000, 32 if self.broken else 48)
        ac.reduce_max(self.y, self.x, work, 8 * N, index=True)  # scratch-too-small

    def reserved(self):
        ac.duplicate(top := ub((184 if self.broken else 180) * 1024, N), 1, N)
        ac.compare_scalar(bits := self.z.reinterpret_cast(np.uint8), self.x, 0, ac.CmpMode.LT, N)
        ac.select(self.y, bits, self.x, 0, N)  # reserved-ub
        ac.adds(top, top, 1, N)

    def twice(self):
        event = self.rng.choice([HardEvent.V_MTE3, HardEvent.MTE2_V, HardEvent.V_S])
        ids = (0, 0) if self.broken else (0, 1)
        for number in ids:
            ac.set_flag(event, number)  # flag-set-twice
        for number in ids:
            ac.wait_flag(event, number)

    def counter(self):
        sets = self.rng.randrange(16, 30) if self.broken else self.rng.randrange(1, 16)
        ac.sync_all()
        for _ in range(sets):
            ac.cross_core_set_flag(0, ac.PIPE_V, 3)  # flag-counter
        for _ in range(sets):
            ac.cross_core_wait_flag(3)

    def all_kinds(self):
        ac.sync_all(aiv_only=not self.broken)  # invalid-sync

    def shared_line(self):
        pitch = self.rng.randrange(1, 16) if self.broken else 16
        self.out.set_value(pitch * ac.get_block_idx(), 1)  # race

    def stale(self):
        at = self.rng.randrange(N)
        self.own.get_value(at)
        ac.data_copy(self.own, self.x, N)
        ac.pipe_barrier(ac.PIPE_ALL)
        if not self.broken:
            self.own[at:].invalidate_cache()
        self.own.get_value(at)  # stale-read

    def unflushed(self):
        self.own.set_value(at := self.rng.randrange(N), 1)
        if not self.broken:
            self.own[at:].invalidate_cache()
        ac.data_copy(self.x, self.own, N)  # stale-read

    def scattered(self):
        """It reads every other line of what the other core writes."""
        ac.data_copy(self.own, self.x, ac.DataCopyParams(4, 2, dst_gap=2))
        other = self.out[(1 - ac.get_block_idx()) * ROOM + 16 * (not self.broken) :]
        for at in self.rng.sample(range(0, N, 32), 3):
            other.get_value(at + self.rng.randrange(16))  # race

    def packed(self):
        ac.data_copy_pad(self.x[512:], self.own, ac.DataCopyExtParams(16, 4))  # packed-rows
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.absolute(self.y, self.x[512:], 16 if self.broken else 128)


RULES = [name for name in vars(Step) if not name.startswith("_")]


def faults(seed, broken):
    def kernel(out):
        rng = random.Random(seed)
        for place, name in enumerate(rng.sample(RULES, len(RULES))):
            step = Step(random.Random(rng.random()), out[place * 2 * ROOM :], name == broken)
            getattr(step, name)()
            ac.pipe_barrier(ac.PIPE_ALL)

    profile = launch(kernel, np.zeros(len(RULES) * 2 * ROOM, np.float32), blocks=2)
    return profile, [hazard for hazard in profile.hazards if not KINDS[hazard.kind].advisory]


@pytest.mark.parametrize("seed", range(3))
def test_the_correct_kernel_has_no_fault(seed):
    assert faults(seed, None)[1] == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", RULES)
def test_one_broken_rule_is_found_on_its_line(seed, rule):
    profile, found = faults(seed, rule)
    assert found
    for hazard in found:
        lines = (source_at(profile, at) for at in (hazard.location, hazard.other_location) if at)
        assert any(line.endswith(f"# {hazard.kind}") for line in lines)

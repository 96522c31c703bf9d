"""The compiled loop against the plainest model of a core, which has a SimPy event for every step."""

import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import simpy

from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.kinds import Role
from aicprof.profiler.timing.compiled import library
from aicprof.profiler.timing.launches import Simulator
from tests.profiler.timing.looping import TROUBLES, looping_run


def plain_ends(simulator, run):
    """When each step ends. What came from outside the core is taken from the run."""
    env, figures, steps = simpy.Environment(run.start), run.figures, run.steps
    actions = [simulator.lowering.actions[index] for index in steps.action]
    costs = [simulator.costs[index] for index in steps.action]
    copies = [step for step, cost in enumerate(costs) if cost.gm_bytes and actions[step].pipe is not Pipe.S]
    served = dict(zip(copies, run.served.tolist(), strict=True))
    ended, queues, issued = (
        [env.event() for _ in actions],
        defaultdict(lambda: simpy.Store(env)),
        defaultdict(list),
    )

    def until(time):
        return env.timeout(max(0, time - env.now))

    def after(step, delay):
        time = yield ended[step]
        yield until(time + delay)

    def pipe(queue):
        done = env.now
        while True:
            step = yield queue.get()
            role, latency = actions[step].role, costs[step].latency
            if step in served:
                yield until(served[step][0])
                latency = served[step][1]
            elif role is Role.WAIT and steps.partner[step] >= 0:
                yield from after(steps.partner[step], figures.flag_cycles)
            elif role is Role.BARRIER:
                yield until(done + figures.barrier_cycles)
            else:
                yield env.timeout(costs[step].cycles)
            done = max(done, env.now + latency)
            ended[step].succeed(done)

    def scalar_unit():
        yield env.timeout(run.first_issue - run.start)
        for step, action in enumerate(actions):
            if 0 < (depth := figures.queue_depth[action.pipe]) <= len(issued[action.pipe]):
                yield from after(issued[action.pipe][-depth], 0)
            yield env.timeout(run.timed.issue.cycles[step])
            if action.pipe is not Pipe.S:
                issued[action.pipe].append(step)
                queues[action.pipe].put(step)
                continue
            if step in run.signalled:
                yield until(run.signalled[step].time)
            elif action.role is Role.WAIT:
                yield from after(steps.partner[step], figures.wake_cycles)
            elif action.role is Role.BARRIER:
                for earlier in filter(None, issued.values()):
                    yield from after(earlier[-1], figures.wake_cycles)
            yield env.timeout(costs[step].cycles)
            ended[step].succeed(env.now)

    for unit in Pipe:
        env.process(pipe(queues[unit]))
    env.process(scalar_unit())
    env.run()
    return [event.value for event in ended]


@pytest.mark.parametrize("seed", range(100, 100 + len(TROUBLES)))
def test_each_step_ends_when_it_does_in_a_plain_simpy_model(seed, tmp_path):
    profile = looping_run(seed, tmp_path)
    simulator = Simulator(profile.program, profile.chip)
    run = next(simulator.launches())[-1].run
    ends = plain_ends(simulator, run)
    np.testing.assert_allclose(run.times().ended, ends, rtol=0, atol=0.01)
    assert run.end == pytest.approx(max(ends), abs=0.01)


def test_a_kept_library_that_was_cut_short_is_built_again_and_a_cache_is_not_needed(folder, monkeypatch):
    built = []
    monkeypatch.setattr(library, "_loaded", lambda path: built.append(path.read_bytes()))
    library.inner_loop.__wrapped__()

    def build_at_once(command, **_):
        Path(command[-1].removeprefix("-femit-bin=")).write_bytes(built[0])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", build_at_once)
    monkeypatch.setenv("AICPROF_CACHE", "cache")
    library.inner_loop.__wrapped__()
    (kept,) = (folder / "cache").glob("*.so")
    kept.write_bytes(built[0][:1000])
    library.inner_loop.__wrapped__()
    assert kept.read_bytes() == built[0]
    monkeypatch.setenv("AICPROF_CACHE", str(kept / "not a folder"))
    library.inner_loop.__wrapped__()
    assert built == [built[0]] * 4

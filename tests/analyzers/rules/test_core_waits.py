import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.ops.cross_core import await_message, send_message
from aicprof.profiler.recording.issuing import parts_of
from tests.rig import finding, ub

TILE = 128 * 128


def vector_work(calls):
    for _ in range(calls):
        ac.duplicate(ub(0, TILE), 0, TILE)


@ac.kernel(mix=(1, 1))
def served(result, calls_before_wait, calls_after_wait, products=1):
    """A Vector core makes 16 requests, with the messages that Matmul sends."""
    for _ in range(16):
        if ac.is_aic():
            with parts_of("Matmul"):
                await_message(0)
                product = ac.LocalTensor(ac.CO1, 0, TILE, np.float32)
                for _ in range(products):
                    ac.fixpipe(result, product, ac.FixpipeParams(128, 128, 128, 128))
                send_message(Pipe.FIX, 0)
            continue
        ac.pipe_barrier(ac.PIPE_ALL)
        with parts_of("Matmul"):
            send_message(Pipe.MTE3, 0)
        vector_work(calls_before_wait)
        with parts_of("Matmul"):
            await_message(0)
        vector_work(calls_after_wait)


@pytest.mark.parametrize(("calls_before_wait", "advice"), [(0, "call IterateAll<false>"), (1, "one more")])
def test_a_kernel_that_already_asks_ahead_is_not_told_to_start_doing_so(calls_before_wait, advice):
    profile = aicprof.run(lambda: served[1](np.zeros(TILE, np.float32), calls_before_wait, 4))
    assert advice in finding(profile, "core-waits").advice


def test_cores_that_wait_but_mostly_work_at_once_do_not_take_turns():
    found = finding(aicprof.run(lambda: served[1](np.zeros(TILE, np.float32), 16, 4, 8)), "core-waits")
    assert "take turns" not in found.evidence
    assert found.gain_basis == "simulated"  # so any warning rests on a gain, and not on the waits
    assert "already work at once" in found.evidence

"""Runs a few lines of kernel code, for tests that are about one call."""

from pathlib import Path

import numpy as np
import pytest

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.model.kinds import Role

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
CORPUS = SHARED / "corpus"
MHZ = 1850
# The start of a script, which still needs a main() and a settings.py.
DOUBLING_KERNEL = """\
import numpy as np
from aicprof import ascendc as ac
from settings import BUFFERS

@ac.kernel
def double(x, y, tile):
    pipe = ac.TPipe()
    inputs = pipe.queue(ac.VECIN, BUFFERS, tile, x.dtype)
    outputs = pipe.queue(ac.VECOUT, BUFFERS, tile, x.dtype)
    for offset in range(0, x.size, tile):
        a = inputs.alloc()
        ac.data_copy(a, x[offset:], tile)
        inputs.enque(a)
        a, b = inputs.deque(), outputs.alloc()
        ac.muls(b, a, 2, tile)
        outputs.enque(b)
        inputs.free(a)
        b = outputs.deque()
        ac.data_copy(y[offset:], b, tile)
        outputs.free(b)
"""

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="the real profiles in ../shared are absent")


def launch(body, *args, blocks=1, **options):
    return aicprof.run(lambda: ac.kernel(body)[blocks](*args), **options)


def ub(address, size, dtype=np.float32):
    return ac.LocalTensor(ac.VECCALC, address, size, dtype)


def on_ub(body, *arrays):
    """Calls `body` with a UB tensor for each array, and copies them all back afterwards."""

    def kernel(*tensors):
        pipe = ac.TPipe()
        local = [pipe.buffer(ac.VECCALC, each.size, each.dtype) for each in tensors]
        for into, outof in zip(local, tensors, strict=True):
            ac.data_copy_pad(into, outof, outof.size)
        body(*local)
        for into, outof in zip(tensors, local, strict=True):
            ac.data_copy_pad(into, outof, into.size)

    return launch(kernel, *arrays)


def cycles_of(profile, name):
    """The start and end, in cycles from the first core's start, of each event of that name."""
    events = profile.events.take(profile.labels.name[profile.events.label] == name)
    return (np.array([events.start_ps, events.end_ps]).T - profile.events.start_ps.min()) * MHZ / 1e6


def inserted(profile):
    """The names of the steps that the compiler added, in order."""
    labels = profile.labels.take(profile.events.label)
    return labels.name[(labels.inserted == 1) & (labels.role != Role.SET)].tolist()


def finding(profile, rule):
    return next(each for each in aicprof.analyze(profile).findings if each.rule == rule)


def source_at(profile, location):
    file, line = location.rsplit(":", 1)
    return profile.files[file].split("\n")[int(line) - 1]

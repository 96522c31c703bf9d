"""Runs a high-level call on arrays in UB."""

import numpy as np

from aicprof import ascendc as ac
from tests import rig


def on_ub(body, *arrays):
    """As the general rig's, with barriers around `body`, so that any hazard is its own."""

    def between_barriers(*tensors):
        ac.pipe_barrier(ac.PIPE_ALL)
        body(*tensors)
        ac.pipe_barrier(ac.PIPE_ALL)

    return rig.on_ub(between_barriers, *arrays)


def kinds(profile):
    return [hazard.kind for hazard in profile.hazards if hazard.severity != "note"]


def run_cleanly(body, *arrays):
    profile = on_ub(body, *arrays)
    assert [hazard.message for hazard in profile.hazards if hazard.severity != "note"] == []
    return profile


def drawn(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).uniform(-2, 2, shape).astype(dtype)


def to_nz(matrices):
    """Strips of 16 columns. The last two axes are padded with zeros to multiples of 16."""
    *batch, rows, columns = matrices.shape
    padded = np.pad(matrices, [(0, 0)] * len(batch) + [(0, -rows % 16), (0, -columns % 16)])
    return np.ascontiguousarray(padded.reshape(*padded.shape[:-1], -1, 16).swapaxes(-2, -3))


def from_nz(strips):
    return strips.swapaxes(0, 1).reshape(strips.shape[1], -1)

import numpy as np

from aicprof import ascendc as ac
from tests.rig import launch, ub


def test_both_pipes_of_a_core_may_be_at_one_line_at_once():
    def kernel(x):
        for _ in range(ac.get_block_idx()):
            ac.duplicate(ub(4096, 2048), 1, 2048)
        ac.pipe_barrier(ac.PIPE_ALL)
        for _ in range(4):
            ac.data_copy(ub(0, 8), x, 8)
            ac.data_copy(x[8:], ub(1024, 8), 8)

    alone, together = (launch(kernel, np.ones(16, np.float32), blocks=blocks) for blocks in (1, 48))
    assert together.launches.duration_ps[0] > alone.launches.duration_ps[0]

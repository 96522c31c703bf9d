"""The vendor's tuned product of two 8192 × 8192 matrices of halves, with B stored transposed."""

import numpy as np

from aicprof import ascendc as ac

SIDE = 8192
CORE_M, CORE_N = 2048, 1536
M, N, K = 128, 256, 64
STEP_A, STEP_B = 8, 4  # blocks along K in one load to L1
FRACTAL = 16
KEEPS, HANDS_OVER = 2, 3  # values of the unit flag


class Feed:
    """One operand's way from global memory, through two buffers in L1, to two in L0."""

    def __init__(self, pipe: ac.TPipe, is_a: bool) -> None:
        self.is_a, self.rows, self.step = (True, M, STEP_A) if is_a else (False, N, STEP_B)
        self.l1 = pipe.queue(ac.A1 if is_a else ac.B1, 2, self.rows * K * self.step, ac.half)
        self.l0 = pipe.queue(ac.A2 if is_a else ac.B2, 2, self.rows * K, ac.half)

    def fetch(self, source: ac.GlobalTensor, block: int) -> None:
        if block * K < SIDE:
            local = self.l1.alloc()
            ac.data_copy(
                local, source[block * K :], ac.Nd2NzParams(self.rows, K * self.step, SIDE, self.rows)
            )
            self.l1.enque(local)

    def load(self, block: int) -> ac.LocalTensor:
        within, local = block % self.step, self.l0.alloc()
        if within == 0:
            self.current = self.l1.deque()
        source, high, deep = self.current[within * self.rows * K :], self.rows // FRACTAL, K // FRACTAL
        if self.is_a:  # a column of fractals at a time, spread over the rows
            for column in range(deep):
                params = ac.LoadData2DParams(column * high, high, dst_gap=deep - 1)
                ac.load_data(local[column * FRACTAL * FRACTAL :], source, params)
        else:
            ac.load_data(local, source, ac.LoadData2DParams(0, high * deep))
        if within == self.step - 1:
            self.l1.free(self.current)
        self.l0.enque(local)
        return self.l0.deque()

    def prefetch(self, source: ac.GlobalTensor, block: int) -> None:
        if block == 0:
            self.fetch(source, self.step)
        elif (block + 1) % self.step == 0:
            self.fetch(source, block + 1 + self.step)


@ac.kernel
def matmul(a: ac.GlobalTensor, b: ac.GlobalTensor, c: ac.GlobalTensor) -> None:
    pipe = ac.TPipe()
    left, right, total = Feed(pipe, True), Feed(pipe, False), pipe.buffer(ac.CO1, M * N, ac.float32)
    column, row = divmod(ac.get_block_idx(), SIDE // CORE_M)
    for first in range(column * CORE_N, min(SIDE, (column + 1) * CORE_N), N):
        for top in range(row * CORE_M, (row + 1) * CORE_M, M):
            rows, columns = a[top * SIDE :], b[first * SIDE :]
            left.fetch(rows, 0)
            right.fetch(columns, 0)
            for block in range(SIDE // K):
                a2, b2 = left.load(block), right.load(block)
                unit_flag = HANDS_OVER if block == SIDE // K - 1 else KEEPS
                ac.mmad(total, a2, b2, ac.MmadParams(M, N, K, block == 0, unit_flag))
                left.l0.free(a2)
                right.l0.free(b2)
                right.prefetch(columns, block)
                left.prefetch(rows, block)
            ac.fixpipe(c[top * SIDE + first :], total, ac.FixpipeParams(N, M, M, SIDE, unit_flag=HANDS_OVER))


def main() -> None:
    matmul[24](*(np.zeros((SIDE, SIDE), np.float16) for _ in range(3)))

"""Kernels with long loops, drawn from a seed, and each with something that disturbs its steady state."""

import random

import numpy as np

import aicprof
from aicprof import ascendc as ac
from aicprof.profiler.chips.files import load_chip

TROUBLES = ("none", "tail", "odd trip", "inner loop", "data", "l2 fills", "drift", "meeting", "sync", "waves")


def looping_run(seed, folder):
    """The profile of one such kernel."""
    draw = random.Random(seed)
    trouble = TROUBLES[seed % len(TROUBLES)]
    blocks = 50 if trouble == "waves" else draw.choice([1, 2, 3, 5])
    trips = 30 if trouble == "waves" else draw.randint(80, 160)
    tile, buffers, repeats = draw.choice([64, 256, 2048]), draw.choice([1, 2, 3]), draw.choice([1, 1, 6])
    odd_trip, only_last_is_stored = draw.randrange(trips), draw.random() < 0.2
    stall = draw.choice([None, None, "barrier", "scalar"])
    lengths = np.where(np.arange(trips) < odd_trip, 1, 2).astype(np.int32)

    @ac.kernel
    def kernel(x, y, lengths):
        pipe, block = ac.TPipe(), ac.get_block_idx()
        loads, stores = (pipe.queue(position, buffers, tile, x.dtype) for position in (ac.VECIN, ac.VECOUT))
        for trip in range(trips + (block if trouble == "drift" else 0)):
            size = tile // 2 if trouble == "tail" and trip == trips - 1 else tile
            offset = (trip * blocks + block) * tile
            loaded = loads.alloc()
            ac.data_copy(loaded, x[trip * tile if trouble == "meeting" else offset :], size)
            loads.enque(loaded)
            loaded, result = loads.deque(), stores.alloc()
            count = repeats + (trouble == "odd trip" and trip == odd_trip)
            count += (trouble == "inner loop" and trip % 7 == 0) + (block if trouble == "drift" else 0)
            count += int(lengths.get_value(trip)) if trouble == "data" else 0
            for _ in range(count):
                ac.adds(result, loaded, 1, size)
            if stall == "barrier":
                ac.pipe_barrier(ac.PIPE_ALL)
            elif stall == "scalar":
                result.get_value(0)
            loads.free(loaded)
            if not only_last_is_stored or trip == trips - 1:
                stores.enque(result)
                result = stores.deque()
                ac.data_copy(y[offset:], result, size)
            stores.free(result)
            if trouble == "sync" and trip == odd_trip:
                ac.sync_all()

    size = (trips + blocks) * blocks * tile
    figures = [f"l2.size_bytes = {size * 4 if trouble == 'l2 fills' else load_chip().l2.size_bytes}"]
    figures.append(
        f"scalar.queue_depth = {{ {draw.choice(['M', 'M', 'V', 'MTE2'])} = {draw.choice([2, 8])} }}"
    )
    (folder / "chip.toml").write_text("\n".join(['extends = "910b1"', *figures]))
    x, y = np.ones(size, np.float32), np.zeros(size, np.float32)
    l2 = draw.choice(["cold", "cold", "warm"])
    return aicprof.run(lambda: kernel[blocks](x, y, lengths), chip=folder / "chip.toml", l2=l2)

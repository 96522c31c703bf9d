"""The shadow of a large fill shares its pages, and still behaves as plain memory."""

import numpy as np

from aicprof.profiler.cpp.bindings.written_pages import PIECE_BYTES, fill_written, mapped_zeros


def test_only_the_filled_bits_are_set_and_a_later_store_changes_only_its_own():
    bits, expected = mapped_zeros(4 * PIECE_BYTES), np.zeros(4 * PIECE_BYTES, np.uint8)
    filled = slice(100, 3 * PIECE_BYTES + 5000)
    fill_written(bits[filled])
    expected[filled] = 0xFF
    bits[PIECE_BYTES] = expected[PIECE_BYTES] = 0
    assert np.array_equal(bits, expected)

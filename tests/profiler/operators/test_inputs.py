import ml_dtypes
import numpy as np
import pytest

import aicprof
from aicprof.profiler.operators.interface.inputs import as_array, tensor_of

VALUES = np.arange(6).reshape(2, 3)


@pytest.mark.parametrize(
    ("saved", "dtype"),
    [
        (VALUES.astype(">f4"), "<f4"),
        (np.asfortranarray(VALUES.astype("<f4")), "<f4"),
        (np.asfortranarray(VALUES.astype(">i2")), "<i2"),
        (VALUES.astype(ml_dtypes.bfloat16), ml_dtypes.bfloat16),
    ],
    ids=["big-endian", "by columns", "both", "bfloat16"],
)
def test_a_saved_array_reaches_memory_row_by_row_with_the_low_byte_first(folder, saved, dtype):
    np.save("x.npy", saved)
    array = tensor_of("x", "x.npy")
    assert (array.dtype, array.shape) == (np.dtype(dtype), (2, 3))
    assert array.tobytes("A") == VALUES.astype(dtype).tobytes()


def test_an_archive_of_arrays_is_not_taken_for_one(folder):
    np.savez("x.npz", x=VALUES)
    (folder / "x.npz").rename("x.npy")
    with pytest.raises(aicprof.InputError, match=r"numpy\.save"):
        tensor_of("x", "x.npy")


def test_a_big_endian_array_is_refused_as_its_memory_would_be_shared():
    with pytest.raises(aicprof.InputError, match="big-endian"):
        as_array("x", VALUES.astype(">f4"))

import numpy as np
import pytest

from aicprof.profiler.operators.interface import layouts


@pytest.mark.parametrize("layout", [layouts.ND, layouts.NZ])
@pytest.mark.parametrize("dtype", ["float16", "int8", "int4"])
def test_a_tensor_comes_back_as_it_was_stored(layout, dtype):
    array = np.random.default_rng(0).integers(-8, 8, (3, 17, 71)).astype(dtype)
    data = np.frombuffer(layouts.to_storage(array, layout), np.uint8)
    assert len(data) == layouts.size_bytes(
        layouts.storage_shape(array.shape, array.dtype, layout), array.dtype
    )
    assert layouts.from_storage(data, array.shape, array.dtype, layout).tolist() == array.tolist()


def test_the_first_int4_is_the_low_half_of_its_byte():
    assert layouts.to_storage(np.array([1, -1, 2]).astype("int4"), layouts.ND) == b"\xf1\x02"

import numpy as np
import pytest

from aicprof import ascendc as ac
from tests.rig import launch, ub


@pytest.mark.parametrize(("is_read_after_select", "kind"), [(True, "reserved-ub"), (False, "discouraged")])
def test_a_temporary_on_the_bytes_of_select_is_an_error_only_if_it_is_read_after_it(
    is_read_after_select, kind
):
    def kernel():
        top, values, bits = ub(184 * 1024, 64), ub(0, 64), ub(256, 32, np.uint8)
        for _ in range(3):
            ac.duplicate(top, 1, 64)
            ac.adds(values, top, 1, 64)
            ac.compare_scalar(bits, values, 0, ac.CmpMode.LT, 64)
            ac.select(values, bits, values, 0, 64)
            if is_read_after_select:
                ac.add(values, values, top, 64)

    assert [hazard.kind for hazard in launch(kernel).hazards] == [kind]

from pathlib import Path

import numpy as np
import pytest

import aicprof

BY_SCALAR, BY_MTE3, MERGED, OVERLAPPING, NO_QUIT = range(5)
DOUBLES = 2 * np.arange(1, 25).reshape(4, 6)


@pytest.fixture(scope="module")
def run():
    kernel = aicprof.load_kernel(Path(__file__).with_name("groups.cpp"), "doubled")

    def launch(how):
        results = np.zeros((4, 6, 16), np.int32)
        kernel[2](results, np.zeros(4096, np.uint8), how)
        return results[..., 0], kernel.profile().hazards

    return launch


@pytest.mark.parametrize("how", [BY_SCALAR, BY_MTE3])
def test_a_cube_core_takes_every_message_of_each_queue(run, how):
    results, hazards = run(how)
    np.testing.assert_array_equal(results, DOUBLES)
    assert hazards == ()


def test_fake_messages_are_skipped(run):
    results, hazards = run(MERGED)
    np.testing.assert_array_equal(results, DOUBLES * [[1], [0], [1], [0]])
    assert hazards == ()


@pytest.mark.parametrize(
    ("how", "words"), [(OVERLAPPING, "only one CubeResGroupHandle"), (NO_QUIT, "deadlock")]
)
def test_misuse_of_a_group_stops_the_run(run, how, words):
    with pytest.raises(aicprof.KernelError, match=words):
        run(how)

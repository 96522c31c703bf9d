"""What a load leaves in L0A or L0B is read from that memory, and compared with numpy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from aicprof import ascendc as ac
from aicprof.profiler.base.errors import KernelError
from aicprof.profiler.ops.cube import images, loads, sparse
from aicprof.profiler.ops.cube.mmad import mmad_with_sparse
from tests.rig import launch

RNG = np.random.default_rng(0)


def loaded(source, load, size):
    """The first `size` elements of L0A after `load(a2, a1)`, and the profile."""
    result = np.zeros(size, source.dtype)

    def kernel(data):
        a1, a2 = ac.LocalTensor(ac.A1, 0, 8192, data.dtype), ac.LocalTensor(ac.A2, 0, 8192, data.dtype)
        ac.data_copy(a1, data, data.size)
        ac.pipe_barrier(ac.PIPE_ALL)
        load(a2, a1)
        result[...] = a2.elements[:size]

    return result, launch(kernel, source.ravel())


def in_fractals(matrix):
    rows, columns = matrix.shape
    return matrix.reshape(rows // 16, 16, columns // 16, 16).swapaxes(1, 2).ravel()


def halves(*shape):
    return RNG.integers(1, 999, shape).astype(np.float16)


def as_nz(matrix):
    return matrix.reshape(len(matrix), -1, 16).swapaxes(0, 1).copy()


@pytest.mark.parametrize(("whole", "narrow"), [(0, 4), (0, 8), (1, 4)])
def test_channels_that_are_left_over_make_a_narrow_plane(whole, narrow):
    planes = [halves(4, 4, width) for width in [16] * whole + [narrow]]
    padded = [np.pad(plane, ((0, 1), (1, 0), (0, 0)), constant_values=7) for plane in planes]
    windows = [sliding_window_view(plane, (2, 2), (0, 1)).transpose(0, 1, 3, 4, 2) for plane in padded]
    matrix = np.hstack([window.reshape(16, -1) for window in windows])

    def load(a2, a1):
        images.set_feature_map(4, 4, (1, 0, 0, 1))
        images.set_padding(np.float16(7))
        params = loads.LoadData3DParams(
            0, 0, 16 * whole + narrow, matrix.shape[1], 16, filter_w=2, filter_h=2
        )
        images.load_image(a2, a1, params, sets_image=False, sets_padding=False)

    result, _ = loaded(np.concatenate([plane.ravel() for plane in planes]), load, matrix.size)
    np.testing.assert_array_equal(result, in_fractals(matrix))


@pytest.mark.parametrize("along_k", [0, 1])
def test_the_repeats_of_a_load_are_parts_of_one_matrix(along_k):
    matrix, every_other = halves(64, 64), np.r_[0:16, 32:48]

    def load(a2, a1):
        images.set_repeat(2, 2, along_k)
        ac.load_data(a2, a1, loads.LoadData3DParams(1, 64, 64, 16, 16, en_transpose=True))

    expected = matrix[:16, every_other] if along_k else matrix[every_other, :16]
    np.testing.assert_array_equal(loaded(as_nz(matrix), load, 512)[0], in_fractals(expected.T))


def test_a_load_goes_on_from_the_start_of_l1_at_the_boundary():
    fractals = halves(3, 256)

    def load(a2, a1):
        images.set_boundary(1024)
        ac.load_data(a2, a1[256:], loads.LoadData3DParams(1, 16, 32, 32, 16))

    np.testing.assert_array_equal(loaded(fractals, load, 512)[0], fractals[[1, 0]].ravel())


@pytest.mark.parametrize(("column", "kinds"), [(0, []), (1, ["race"])])
def test_a_load_races_only_with_a_copy_into_the_part_that_it_takes(column, kinds):
    def kernel(data):
        a1, a2 = ac.LocalTensor(ac.A1, 0, 512, ac.half), ac.LocalTensor(ac.A2, 0, 256, ac.half)
        ac.data_copy(a1, data, 512)
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.data_copy(a1[256 * column :], data, 256)
        ac.load_data(a2, a1, loads.LoadData3DParams(1, 16, 32, 16, 16, k_start_pt=16))

    assert [hazard.kind for hazard in launch(kernel, halves(512)).hazards] == kinds


@pytest.mark.parametrize(("second", "kinds"), [(0, []), (1, ["discouraged"])])
def test_two_loads_into_one_place_are_warned_of_unless_they_load_the_same(second, kinds):
    def load(a2, a1):
        for fractal in (0, second):
            ac.load_data(a2, a1, ac.LoadData2DParams(fractal, 1))
        b1, b2 = (ac.LocalTensor(position, 0, 256, ac.half) for position in (ac.B1, ac.B2))
        ac.load_data(b2, b1, ac.LoadData2DParams(0, 1))
        ac.pipe_barrier(ac.PIPE_ALL)
        ac.mmad(ac.LocalTensor(ac.CO1, 0, 256, np.float32), a2, b2, ac.MmadParams(16, 16, 16))

    _, profile = loaded(halves(512), load, 1)
    assert [hazard.kind for hazard in profile.hazards] == kinds


def test_padding_with_no_value_is_reported():
    def load(a2, a1):
        params = loads.LoadData3DParams(1, 15, 16, 16, 16, pad_list=(1, 0, 0, 0))
        images.load_image(a2, a1, params, sets_padding=False)

    assert [hazard.page for hazard in loaded(halves(256), load, 1)[1].hazards] == ["SetLoadDataPaddingValue"]


def test_a_load_can_count_down():
    fractals = halves(5, 256)
    params = ac.LoadData2DParams(4, 3, 2, descending=True)
    result, _ = loaded(fractals, lambda a2, a1: ac.load_data(a2, a1, params), 768)
    np.testing.assert_array_equal(result, fractals[::-2].ravel())


@pytest.mark.parametrize(
    ("params", "words"),
    [
        (loads.LoadData3DParams(1, 16, 18, 16, 16), "a multiple of 16, plus one of 0, 4, 8"),
        (loads.LoadData3DParams(1, 16, 32, 16, 16, k_start_pt=8), "k_start_pt is 8"),
        (loads.LoadData3DParams(1, 16, 16, 16, 16, stride_w=64), "stride_w is 64"),
        (ac.LoadData2DParams(1, 3, 1, descending=True), "counts down to index -1"),
    ],
)
def test_a_load_that_the_reference_forbids_is_an_error(params, words):
    with pytest.raises(KernelError, match=words):
        loaded(halves(256), lambda a2, a1: ac.load_data(a2, a1, params), 1)


def test_a_sparse_product_is_that_of_b_with_its_zeros():
    a, dense = (RNG.integers(-9, 10, shape).astype(np.int8) for shape in ((16, 64), (16, 16, 2)))
    places = np.sort(RNG.random((16, 16, 4)).argsort()[..., :2])
    b = np.zeros((16, 16, 4), np.int32)  # by column, group and place
    np.put_along_axis(b, places, dense, -1)
    packed = ((places - [0, 1]).reshape(-1, 4) << [0, 2, 4, 6]).sum(axis=1).astype(np.uint8)
    c = np.zeros((16, 16), np.int32)

    def kernel(a, dense, packed, c):
        pipe = ac.TPipe()
        a1, a2, b1, b2 = (pipe.buffer(position, 1024, np.int8) for position in (ac.A1, ac.A2, ac.B1, ac.B2))
        indices, total = pipe.buffer(ac.B1, 128, np.uint8), pipe.buffer(ac.CO1, 256, np.int32)
        ac.data_copy(a1, a, ac.Nd2NzParams(16, 64, 64, 16))
        ac.data_copy(b1, dense, 512)
        ac.data_copy(indices, packed, 128)
        ac.load_data(a2, a1, ac.LoadData2DParams(0, 2))
        sparse.load_data_with_sparse(b2, b1, indices, 0, 1)
        mmad_with_sparse(total, a2, b2, ac.MmadParams(16, 16, 64))
        ac.fixpipe(c, total, ac.FixpipeParams(16, 16, 16, 16))

    launch(kernel, a, dense, packed, c)
    np.testing.assert_array_equal(c, a @ b.reshape(16, 64).T)

"""Calls that put elements in another order."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from aicprof import ascendc as ac
from aicprof.profiler.library import layouts
from aicprof.profiler.ops.cube import loads
from aicprof.profiler.ops.vector import gathers, sorting
from aicprof.profiler.recording.dtypes import int4
from tests.rig import launch, on_ub, ub


def test_a_matrix_goes_into_ub_as_columns_of_fractals_and_comes_back():
    x = np.arange(20 * 48, dtype=np.float16).reshape(20, 48)
    columns, back = np.zeros((3, 20, 16), x.dtype), np.zeros_like(x)

    def kernel(x, columns, back):
        local = ub(0, 960, x.dtype)
        layouts.nd_to_nz_in_ub(local, x, ac.Nd2NzParams(20, 48, 48, 20))
        ac.data_copy(columns, local, 960)
        layouts.nz_to_nd(back, local, layouts.Nz2NdParams(1, 20, 48, 1, 20, 48, 1))

    launch(kernel, x, columns, back)
    np.testing.assert_array_equal(columns, x.reshape(20, 3, 16).swapaxes(0, 1))
    np.testing.assert_array_equal(back, x)


def test_sorted_runs_merge_with_the_highest_score_first():
    scores = np.random.default_rng(0).permutation(128).astype(np.float32)
    runs, merged = np.zeros((2, 256), np.float32)

    def body(merged, runs, scores, indices):
        sorting.sort32(runs, scores, indices, 4)
        sorting.merge_sort(merged, [runs[64 * run :] for run in range(4)], [32] * 4)

    on_ub(body, merged, runs, scores, np.arange(128, dtype=np.uint32))
    assert merged[::2].tolist() == list(range(127, -1, -1))
    np.testing.assert_array_equal(merged[1::2].view(np.uint32), np.argsort(-scores))


def test_gather_mask_packs_the_elements_whose_bit_is_set():
    x, y, kept = np.arange(64, dtype=np.float32), np.zeros(64, np.float32), []
    bits = np.packbits(x % 3 == 0, bitorder="little")
    on_ub(lambda *tensors: kept.append(gathers.gather_mask(*tensors, gathers.GatherMaskParams())), y, x, bits)
    np.testing.assert_array_equal(y[: kept[0]], x[::3])


def test_a_cast_to_int4_saturates_and_packs_two_to_a_byte():
    x, packed, back = np.arange(-32, 32, dtype=np.float16), np.zeros(32, np.uint8), np.zeros(64, np.float16)

    def body(back, packed, x):
        ac.cast(packed.reinterpret_cast(int4), x, ac.RoundMode.CAST_RINT, 64)
        ac.cast(back, packed.reinterpret_cast(int4), ac.RoundMode.CAST_NONE, 64)

    on_ub(body, back, packed, x)
    np.testing.assert_array_equal(back, np.clip(x, -8, 7))
    assert packed[17] == 0x32


def convolution(image, weights, bias, out, params):
    """16 channels in and out, and 3 × 3 taps."""
    pipe = ac.TPipe()
    a1, b1, a2, b2 = (
        pipe.buffer(position, 9 * 16 * 32, ac.half) for position in (ac.A1, ac.B1, ac.A2, ac.B2)
    )
    c1, c2, c = (pipe.buffer(*place, ac.float32) for place in ((ac.C1, 16), (ac.C2, 16), (ac.CO1, 512)))
    for local, source in ((a1, image), (b1, weights), (c1, bias)):
        ac.data_copy(local, source, source.size)
    ac.data_copy(c2, c1, 16)
    loads.load_data(a2, a1, params)
    ac.load_data(b2, b1, ac.LoadData2DParams(repeat_times=9, if_transpose=True))
    ac.mmad(c, a2, b2, ac.MmadParams(params.m_extension, 16, 144, cmatrix_init_val=False), c2)
    ac.fixpipe(out, c, ac.FixpipeParams(16, params.m_extension, 32, 16))


def test_an_unfolded_image_times_its_filters_is_their_convolution():
    rng = np.random.default_rng(0)
    image, weights = (
        rng.integers(-3, 4, shape).astype(np.float16) for shape in ((5, 12, 16), (3, 3, 16, 16))
    )
    bias, out = np.arange(16, dtype=np.float32), np.zeros((5, 6, 16), np.float32)
    params = loads.LoadData3DParams(
        5, 12, 16, 144, 30, stride_w=2, filter_w=3, filter_h=3, pad_value=2, pad_list=(1, 1, 1, 1)
    )
    launch(convolution, image, weights, bias, out, params)
    windows = sliding_window_view(np.pad(image, ((1, 1), (1, 1), (0, 0)), constant_values=2), (3, 3), (0, 1))
    np.testing.assert_array_equal(out, np.einsum("yxcij,ijco->yxo", windows[:, ::2], weights) + bias)


def test_nz_to_nd_takes_more_rows_than_one_copy_can():
    columns = (np.arange(4100 * 16) % 2048).astype(np.float16)
    out = np.zeros((4100, 32), np.float16)

    def kernel(src, dst):
        local = ac.TPipe().buffer(ac.VECCALC, src.size, ac.half)
        ac.data_copy(local, src, src.size)
        layouts.nz_to_nd(dst, local, layouts.Nz2NdParams(1, 4100, 16, 1, 0, 32, 1))

    launch(kernel, columns, out)
    np.testing.assert_array_equal(out[:, :16].ravel(), columns)


@pytest.mark.parametrize(
    ("dst_axis", "words"),
    [((0, 15, 0, 2, 16), "differ in burstLen"), ((0, 11, 0, 1, 16), "does not end where a burst ends")],
)
def test_slices_that_the_reference_forbids_are_reported(dst_axis, words):
    def kernel(src):
        local = ac.TPipe().buffer(ac.VECCALC, 16, np.float32)
        layouts.copy_slices(local, src, [layouts.SliceInfo(*dst_axis)], [layouts.SliceInfo(0, 15, 0, 1, 16)])

    (hazard,) = launch(kernel, np.zeros(16, np.float32)).hazards
    assert words in hazard.message

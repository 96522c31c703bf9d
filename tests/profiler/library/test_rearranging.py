"""The calls that transpose, choose by a mask, or repeat."""

import numpy as np
import pytest

from aicprof import library
from tests.profiler.library.rig import drawn, run_cleanly, to_nz

TYPES = pytest.mark.parametrize("dtype", [np.float32, np.int16])


def counting(shape, dtype):
    return np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)


def padded(array):
    """The last axis, with zeros up to a multiple of 16."""
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, -array.shape[-1] % 16)])


@TYPES
@pytest.mark.parametrize(("rows", "columns"), [(16, 16), (48, 32)])
def test_a_matrix_is_transposed(rows, columns, dtype):
    x, y = counting((rows, columns), dtype), np.zeros((columns, rows), dtype)
    run_cleanly(lambda y, x: library.transpose_matrix(y, x, rows, columns), y, x)
    np.testing.assert_array_equal(y, x.T)


def joined(heads):
    """From [B, N, S, width] to [B, S, N × width]."""
    return heads.swapaxes(1, 2).reshape(len(heads), heads.shape[2], -1)


@TYPES
@pytest.mark.parametrize(
    ("how", "shape", "source", "result"),
    [
        ("NZ2ND_0213", (2, 3, 32, 32), to_nz, lambda heads: heads.swapaxes(1, 2)),
        ("NZ2NZ_0213", (1, 16, 16, 32), to_nz, lambda heads: to_nz(heads.swapaxes(1, 2))),
        ("NZ2NZ_012_WITH_N", (2, 2, 32, 20), lambda heads: to_nz(joined(heads)), to_nz),
        ("NZ2ND_012_WITH_N", (2, 3, 16, 20), lambda heads: to_nz(joined(heads)), padded),
        ("NZ2ND_012_WITHOUT_N", (2, 5, 32, 5), to_nz, lambda heads: padded(joined(heads))),
        ("NZ2NZ_012_WITHOUT_N", (2, 2, 16, 20), to_nz, lambda heads: to_nz(joined(heads))),
    ],
)
def test_heads_are_split_joined_and_swapped_with_rows(how, shape, source, result, dtype):
    heads = counting(shape, dtype)
    y = np.full(result(heads).shape, -1, dtype)
    run_cleanly(lambda y, x: library.rearrange_heads(f"TRANSPOSE_{how}", y, x, shape), y, source(heads))
    np.testing.assert_array_equal(y, result(heads))


@pytest.mark.parametrize("other", ["NDC1HWC0", "FRACTAL_Z_3D"])
@pytest.mark.parametrize("shape", [(2, 19, 2, 3, 7), (1, 16, 1, 4, 4)])
def test_volumes_go_to_a_format_with_16_channels_last_and_back(shape, other):
    images, channels, depth, height, width = shape
    x = counting((images, channels, depth, height * width), np.int16)
    more_images = -images % 16 if other == "FRACTAL_Z_3D" else 0
    whole = np.pad(x, [(0, more_images), (0, -channels % 16), (0, 0), (0, 0)])
    slabs = whole.reshape(len(whole), -1, 16, depth, height * width)
    expected = slabs.transpose((3, 1, 4, 0, 2) if other == "FRACTAL_Z_3D" else (0, 3, 1, 4, 2))
    y, back = np.full(expected.shape, -1, np.int16), np.zeros_like(padded(x))

    def body(y, back, x):
        library.convert_format(y, x, "NCDHW", other, shape)
        library.convert_format(back, y, other, "NCDHW", shape)

    run_cleanly(body, y, back, padded(x))
    np.testing.assert_array_equal(y, expected)
    np.testing.assert_array_equal(back[..., : height * width], x)


@pytest.mark.parametrize("mask_type", [np.uint8, np.int16, np.int32])
@pytest.mark.parametrize(("mask_columns", "reuses_mask"), [(48, False), (64, False), (64, True)])
def test_a_mask_of_any_width_chooses_between_a_tensor_and_a_number(mask_columns, reuses_mask, mask_type):
    x, y = drawn((6, 48)), np.zeros((6, 48), np.float32)
    mask = np.random.default_rng(1).integers(-1, 2, (6, mask_columns)).astype(mask_type)
    expected = np.where(mask[:, :48] == 0, 9, x)

    def body(y, x, mask):
        library.select_by_bytes(y, 9, x, mask, 6, 48, mask_columns, reuses_mask=reuses_mask)

    run_cleanly(body, y, x, mask)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("by_bits", "mask_columns", "mode"), [(True, 6, 0), (True, 32, 0), (True, 64, 4), (False, 64, 0)]
)
def test_dropout_skips_the_padding_of_its_mask(by_bits, mask_columns, mode, dtype):
    x, y = drawn((3, 48), dtype), np.zeros((3, 48), dtype)
    kept, mask = (
        np.random.default_rng(1).integers(0, 2, (3, 48), np.uint8),
        np.ones((3, mask_columns), np.uint8),
    )
    mask[:, : 6 if by_bits else 48] = np.packbits(kept, 1, "little") if by_bits else kept
    run_cleanly(
        lambda y, x, mask: library.dropout(y, x, mask, 0.25, 3, 48, mask_columns, mode=mode), y, x, mask
    )
    np.testing.assert_array_equal(y, 4 * x * kept)


@pytest.mark.parametrize(("src_shape", "shape", "axis"), [((20, 1), (20, 45), 1), ((1, 32), (5, 32), 0)])
def test_bytes_are_broadcast(src_shape, shape, axis):
    x, y = -counting(src_shape, np.int8), np.zeros(shape, np.int8)
    run_cleanly(lambda y, x: library.broadcast(y, x, shape, src_shape, axis), y, x)
    np.testing.assert_array_equal(y, np.broadcast_to(x, shape))

import pytest

from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.runtime.product_tiling import ProductQuery, ProductTiler

FLOAT16, INT8, INT4, ND = 1, 2, 29, 2
TUNED = {
    **dict.fromkeys(("batch_dim", "m_dim", "k_dim", "m_al1", "n_bl1"), 1),
    **dict.fromkeys(("db_al1", "db_bl1", "db_l0c"), 2),
    **{"n_dim": 24, "m_l0": 4, "n_l0": 18, "k_l0": 2, "k_al1": 16, "k_bl1": 16},
}


def tiler(m, k, n, dtype=INT8, **fields):
    """Sizes are in fractals."""
    blank = ProductQuery(*[0] * len(ProductQuery._fields))._replace(
        batch=1, format_a=ND, format_b=ND, format_out=ND
    )
    product = blank._replace(m=m, k=k, n=n, dtype_a=dtype, dtype_b=dtype, dtype_out=FLOAT16, **fields)
    return ProductTiler(product, load_chip("910b1"))


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 128, 256), (5, 7, 33), (64, 352, 104), (512, 3, 2)])
@pytest.mark.parametrize("batch", [1, 7, 50])
def test_a_tiling_fits_the_buffers_and_leaves_no_core_without_work(shape, batch):
    m, _, n = shape
    t = tiler(*shape, batch=batch, bias_flag=1, vector_pre_conv_mode=1, n_quant_check=1).own()
    assert 2 * max(t.m_l0, t.n_l0) * t.k_l0 * 512 <= 64 << 10
    assert t.db_l0c * t.m_l0 * t.n_l0 * 1024 <= 128 << 10
    operand_bytes = (t.db_al1 * t.m_l0 * t.kal1_16 + t.db_bl1 * t.n_l0 * t.kbl1_16) * 512
    assert operand_bytes + t.n_l0 * 16 * (4 + 8) <= 512 << 10
    assert t.n_l0 * 16 <= 256
    assert t.n_l0 % 2 == t.kal1_16 % t.k_l0 == t.kbl1_16 % t.k_l0 == 0
    assert t.batch_dim * t.m_dim * t.n_dim <= 24
    assert t.batch_dim <= batch
    assert (t.m_dim - 1) * t.m_l0 < m
    assert (t.n_dim - 1) * t.n_l0 < n


def test_a_large_product_fills_l0c_on_every_core():
    t = tiler(384, 256, 384, FLOAT16).own()
    assert (sorted((t.m_l0, t.n_l0)), t.m_dim * t.n_dim) == ([8, 16], 24)


def test_few_rows_stay_in_l1_while_the_weights_pass():
    t = tiler(1, 128, 24 * 64).own()
    assert (t.m_dim, t.n_dim, t.kal1_16, t.db_al1) == (1, 24, 128, 1)


@pytest.mark.parametrize("columns", [4096, 7168])
def test_rows_of_the_weights_are_loaded_in_pieces_of_256_bytes_though_cores_are_left(columns):
    by_rows = tiler(1, 128, columns // 16, n_quant_check=1).own()
    transposed = tiler(1, 128, columns // 16, n_quant_check=1, trans_b_flag=1).own()
    assert by_rows.n_l0 * 16 % 256 == 0
    assert by_rows.n_dim < transposed.n_dim


def test_a_tile_of_int4_is_whole_blocks_wide():
    assert tiler(1, 8, 24, INT4, n_quant_check=1).own().n_l0 == 64 // 16


def test_a_tuned_tiling_is_taken_only_as_far_as_it_fits():
    taken = tiler(4, 140, 416).from_bank(TUNED)
    assert (taken.n_l0, taken.kal1_16, taken.db_l0c) == (18, 16, 1)  # two tiles would need 144 KB of L0C
    assert tiler(4, 140, 416, bias_flag=1).from_bank(TUNED) is None  # the bias table has 256 columns

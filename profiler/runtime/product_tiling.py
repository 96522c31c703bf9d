"""Our tiler behind CANN's `GenTiling`, which cuts a matrix product into tiles and shares them among cores.

CANN's own is not public. Sizes here are in fractals of 512 B, as in its interface: 16 rows of A or columns of
B, by 32 B along K. The fields have the names that the interface gives them.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import BLOCK_BYTES, CoreKind, Memory

_FRACTAL_BYTES = 512
_FRACTAL_SIDE = 16
_SUM_BYTES = 4  # of an element of L0C, or of the bias table
_SCALE_BYTES = 8  # of the scale that Fixpipe applies to a column
# The cycles to move a fractal from L2 to L1, and from there to L0A and to L0B. The Cube multiplies two in 1.
_LOAD_CYCLES, _TO_L0A_CYCLES, _TO_L0B_CYCLES = 5, 2, 4
# As in most of the vendor's tuned tilings.
_MOST_K_L0 = 8
_STEPS_IN_L1 = 4
# The rows of a tile load at full speed in pieces of this size, to which the vendor's public hosts align them.
_PIECE_BYTES = 256

# The codes of ge::DataType.
_FLOAT, _FLOAT16, _INT4, _BFLOAT16 = 0, 1, 29, 27
_ND = 2  # of ge::Format


class ProductQuery(NamedTuple):
    """What a host asks a tiling for: the fields of its `BatchmatmulRunParas` that matter.

    `m_quant_check` and `n_quant_check` say that this axis is the inner one of a quantised operand.
    `vector_pre_conv_mode` says that Fixpipe applies a scale for each column.
    """

    m: int
    k: int
    n: int
    batch: int
    ori_shape_m: int
    ori_shape_k: int
    ori_shape_n: int
    dtype_a: int
    dtype_b: int
    dtype_out: int
    format_a: int
    format_b: int
    format_out: int
    trans_a_flag: int
    trans_b_flag: int
    bias_flag: int
    reserved_bool: int
    m_quant_check: int
    n_quant_check: int
    vector_pre_conv_mode: int

    def case_in_bank(self) -> dict[str, object] | None:
        """Its key in a knowledge bank, which has no bfloat16, and no batches of products."""
        if self.batch > 1:
            return None
        m, n = self.m * _FRACTAL_SIDE, self.n * _FRACTAL_SIDE
        k = self.k * _elements_in_block(self.dtype_a)
        types = {"a_dtype": self.dtype_a, "b_dtype": self.dtype_b, "out_dtype": self.dtype_out}
        return {
            **{name: _FLOAT16 if code == _BFLOAT16 else code for name, code in types.items()},
            "m": m,
            "k": k,
            "n": n,
            "m_align_flag": m == self.ori_shape_m,
            "k_align_flag": k == self.ori_shape_k,
            "n_align_flag": n == self.ori_shape_n,
            "a_format": self.format_a,
            "b_format": self.format_b,
            "out_format": self.format_out,
            "trans_a_flag": self.trans_a_flag,
            "trans_b_flag": self.trans_b_flag,
            "bias_flag": self.bias_flag,
            "reserved_bool": self.reserved_bool,
        }


class ProductTiling(NamedTuple):
    """`*_dim` cores share an axis. A tile of L0 is `m_l0` by `k_l0` by `n_l0`.

    L1 has `db_al1` buffers of A, each `m_al1` tiles high and `kal1_16` long; and the like for B.
    """

    batch_dim: int
    m_dim: int
    n_dim: int
    m_l0: int
    n_l0: int
    k_l0: int
    kal1_16: int
    kbl1_16: int
    k_dim: int = 1
    m_al1: int = 1
    n_bl1: int = 1
    db_al1: int = 2
    db_bl1: int = 2
    db_l0c: int = 1


class ProductTiler:
    def __init__(self, product: ProductQuery, chip: Chip) -> None:
        self._product, self._chip = product, chip
        self._cores = chip.core_count(CoreKind.CUBE)
        self._l1_bytes = self._size_bytes(Memory.L1) - chip.architecture.hidden_from_host_bytes
        self._m_piece = _piece(bool(product.trans_a_flag), product.format_a, product.dtype_a)
        self._n_piece = _piece(not product.trans_b_flag, product.format_b, product.dtype_b)

    def own(self) -> ProductTiling:
        """The tiling with which the busiest core ends first, by a count of its multiplications and loads."""
        product = self._product
        heights = self._tile_sizes(product.m, product.m_quant_check, self._m_piece)
        widths = self._tile_sizes(product.n, product.n_quant_check, self._n_piece)
        candidates = (
            tiling
            for m_l0, n_l0 in itertools.product(heights, widths)
            if self._fits_results(m_l0, n_l0)
            for tiling in self._with_tile(m_l0, n_l0)
        )
        return self._with_l0c_buffers(min(candidates, key=self._cost))

    def from_bank(self, tuned: Mapping[str, int]) -> ProductTiling | None:
        """A tuned tiling, unless it does not fit: the key of a bank leaves out what else needs room."""
        renamed = {**tuned, "kal1_16": tuned.get("k_al1"), "kbl1_16": tuned.get("k_bl1")}
        tiling = ProductTiling._make(renamed.get(name) or 0 for name in ProductTiling._fields)
        if not (all(tiling) and self._fits_results(tiling.m_l0, tiling.n_l0) and self._fits_l1(tiling)):
            return None
        return tiling._replace(db_l0c=min(tiling.db_l0c, self._with_l0c_buffers(tiling).db_l0c))

    def _size_bytes(self, memory: Memory) -> int:
        return self._chip.memory(memory).size_bytes

    def _l0_fractals(self) -> int:
        """How many fit in one of the two buffers of L0A, or of L0B."""
        return min(self._size_bytes(Memory.L0A), self._size_bytes(Memory.L0B)) // 2 // _FRACTAL_BYTES

    def _tile_sizes(self, fractals: int, is_quantised_inner_axis: int, piece: int) -> list[int]:
        """Along the inner axis of a quantised operand, a tile is a whole number of 32 B blocks.

        One that is wider than a piece has whole pieces, or the whole axis.
        """
        step = 1
        if is_quantised_inner_axis:
            step = max(2, _elements_in_block(self._product.dtype_a) // _FRACTAL_SIDE)
        largest = min(_parts(fractals, step) * step, self._l0_fractals() // 2)
        sizes = range(step, largest + 1, step)
        return [size for size in sizes if size < piece or size % piece == 0 or size >= fractals]

    def _fits_results(self, m_l0: int, n_l0: int) -> bool:
        """Whether a tile's sums fit in L0C, and its bias and scales in their buffers."""
        columns = n_l0 * _FRACTAL_SIDE
        if self._product.bias_flag and columns * _SUM_BYTES > self._size_bytes(Memory.BT):
            return False
        if self._product.vector_pre_conv_mode and columns * _SCALE_BYTES > self._size_bytes(Memory.FB):
            return False
        return _sums_bytes(m_l0, n_l0) <= self._size_bytes(Memory.L0C)

    def _fits_l1(self, tiling: ProductTiling) -> bool:
        a_fractals = tiling.db_al1 * tiling.m_al1 * tiling.m_l0 * tiling.kal1_16
        b_fractals = tiling.db_bl1 * tiling.n_bl1 * tiling.n_l0 * tiling.kbl1_16
        columns = tiling.n_bl1 * tiling.n_l0 * _FRACTAL_SIDE
        used_bytes = (a_fractals + b_fractals) * _FRACTAL_BYTES
        if self._product.bias_flag:
            used_bytes += columns * _SUM_BYTES
        if self._product.vector_pre_conv_mode:
            used_bytes += columns * _SCALE_BYTES
        return used_bytes <= self._l1_bytes

    def _with_l0c_buffers(self, tiling: ProductTiling) -> ProductTiling:
        two_fit = 2 * _sums_bytes(tiling.m_l0, tiling.n_l0) <= self._size_bytes(Memory.L0C)
        return tiling._replace(db_l0c=2 if two_fit else 1)

    def _with_tile(self, m_l0: int, n_l0: int) -> Iterator[ProductTiling]:
        """Each way to share tiles of this size among the cores, with no core left without one."""
        product = self._product
        streaming = self._streaming(m_l0, n_l0)
        all_of_a = streaming._replace(kal1_16=_parts(product.k, streaming.k_l0) * streaming.k_l0, db_al1=1)
        can_keep_a = self._fits_l1(all_of_a)
        tiles_down, tiles_across = _parts(product.m, m_l0), _parts(product.n, n_l0)
        for batch_dim in _even_splits(product.batch, self._cores):
            for m_dim in _even_splits(tiles_down, self._cores // batch_dim):
                n_dim = max(_even_splits(tiles_across, self._cores // (batch_dim * m_dim)))
                keeps_a = can_keep_a and tiles_across > n_dim
                tiling = all_of_a if keeps_a else streaming
                yield tiling._replace(batch_dim=batch_dim, m_dim=m_dim, n_dim=n_dim)

    def _streaming(self, m_l0: int, n_l0: int) -> ProductTiling:
        """One core's tiling, in which both operands pass through two buffers of L1."""
        k = self._product.k
        k_l0 = _MOST_K_L0
        while k_l0 * max(m_l0, n_l0) > self._l0_fractals():
            k_l0 //= 2
        if self._product.dtype_a == _FLOAT:
            k += k % 2  # it is transposed in squares of two fractals
        k_l0 = min(k_l0, k)
        steps = min(_STEPS_IN_L1, _parts(k, k_l0))
        while True:
            tiling = ProductTiling(1, 1, 1, m_l0, n_l0, k_l0, kal1_16=steps * k_l0, kbl1_16=steps * k_l0)
            if steps == 1 or self._fits_l1(tiling):
                return tiling
            steps //= 2

    def _cost(self, tiling: ProductTiling) -> tuple[int, int]:
        """The cycles of the busiest core's slowest pipe; then, to settle ties, those of all its pipes."""
        product = self._product
        batches = _parts(product.batch, tiling.batch_dim)
        tiles_down = _parts(_parts(product.m, tiling.m_l0), tiling.m_dim)
        tiles_across = _parts(_parts(product.n, tiling.n_l0), tiling.n_dim)
        rows, columns = tiles_down * tiling.m_l0, tiles_across * tiling.n_l0
        loads_of_a = 1 if tiling.kal1_16 >= product.k else tiles_across
        loaded_height = _loaded(tiling.m_l0, product.m, self._m_piece)
        loaded_width = _loaded(tiling.n_l0, product.n, self._n_piece)
        mte2 = tiles_down * (loaded_height * loads_of_a + loaded_width * tiles_across) * _LOAD_CYCLES
        mte1 = rows * tiles_across * _TO_L0A_CYCLES + columns * tiles_down * _TO_L0B_CYCLES
        pipes = [batches * product.k * cycles for cycles in (mte2, mte1, rows * columns)]
        return max(pipes), sum(pipes)


def _parts(size: int, unit: int) -> int:
    return -(-size // unit)


def _loaded(tile: int, axis: int, piece: int) -> int:
    """The fractals that it costs to load a tile that many wide, from an axis that loads in whole pieces.

    Tiles lie side by side, so most of those that are not whole pieces start within one.
    """
    return min(tile + piece - math.gcd(tile, piece), max(tile, axis))


def _piece(is_inner_axis: bool, layout: int, type_code: int) -> int:
    """The fractals of M or N that load as one piece."""
    if not is_inner_axis or layout != _ND:
        return 1
    return _PIECE_BYTES // BLOCK_BYTES * _elements_in_block(type_code) // _FRACTAL_SIDE


def _even_splits(items: int, most_cores: int) -> list[int]:
    """The numbers of cores of which each gets some of the items, when all but the last get as many."""
    return sorted({_parts(items, _parts(items, cores)) for cores in range(1, min(items, most_cores) + 1)})


def _sums_bytes(m_l0: int, n_l0: int) -> int:
    return m_l0 * n_l0 * _FRACTAL_SIDE**2 * _SUM_BYTES


def _elements_in_block(type_code: int) -> int:
    bits = {_FLOAT: 32, _FLOAT16: 16, _BFLOAT16: 16, _INT4: 4}.get(type_code, 8)
    return BLOCK_BYTES * 8 // bits

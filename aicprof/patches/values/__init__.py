"""Rewriters for the changes that are a value. Each follows the value back to where the source sets it."""

from aicprof.patches.rewriting import Rewriter
from aicprof.patches.values.blocks import set_blocks
from aicprof.patches.values.buffers import set_buffers, shrink_and_double
from aicprof.patches.values.matmul import set_matmul_tiling
from aicprof.patches.values.matmul_splits import split_matmul
from aicprof.patches.values.schedules import order_in_bands, work_ahead
from aicprof.patches.values.shares import align_tiles, share_evenly
from aicprof.patches.values.tile_shapes import cut_tiles_of_c
from aicprof.patches.values.tiles import scale_tiles
from aicprof.profiler.edits.bands import OrderInBands
from aicprof.profiler.edits.change import Change
from aicprof.profiler.edits.matmul.changes import SetMatmulTiling, SplitMatmul
from aicprof.profiler.edits.matmul.smaller_tiles import CutTilesOfC
from aicprof.profiler.edits.queues import SetBuffers, ShrinkAndDouble
from aicprof.profiler.edits.stages import AskAhead, RunAhead, StartNextTile
from aicprof.profiler.edits.tiling import AlignTiles, ScaleTiles, SetBlocks, ShareEvenly

REWRITERS: dict[type[Change], Rewriter] = {
    SetBuffers: set_buffers,
    ShrinkAndDouble: shrink_and_double,
    ScaleTiles: scale_tiles,
    SetBlocks: set_blocks,
    ShareEvenly: share_evenly,
    AlignTiles: align_tiles,
    SetMatmulTiling: set_matmul_tiling,
    SplitMatmul: split_matmul,
    CutTilesOfC: cut_tiles_of_c,
    OrderInBands: order_in_bands,
    RunAhead: work_ahead,
    StartNextTile: work_ahead,
    AskAhead: work_ahead,
}

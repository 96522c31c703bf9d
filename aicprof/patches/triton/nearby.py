"""The values next to those of one run of a Triton kernel, each with the way to write it."""

import ast
import contextlib
import itertools
import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from aicprof.analyzers.patch import Edit
from aicprof.patches.bench import Version
from aicprof.patches.mirror import normal
from aicprof.patches.rewriting import NewParam, NoPatchError, Way
from aicprof.patches.triton.kernel_file import TritonFile
from aicprof.profiler.base.messages import Message
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, ceil_div
from aicprof.profiler.model.triton_call import is_named_as_block
from aicprof.sources.triton_launch import TritonLaunch

MULTIBUFFER = "multibuffer"
_COUNTS_PROGRAMS = re.compile(r"(?i)core|prog|grid|num_sm|worker")
_COUNTS_WORK = re.compile(r"(?i)per_")


class Move(NamedTuple):
    """`values` are those that a run must then have."""

    values: Mapping[str, int]
    way: Way


class Nearby:
    """`values` has the whole numbers that the kernel got, and `multibuffer`.

    The `host` is the command line's launch, or a script whose launches are all alike.
    """

    def __init__(self, host: TritonLaunch | Path, version: Version, chip: Chip) -> None:
        path = normal(host if isinstance(host, Path) else host.sources.files[0].resolve())
        self._is_script, self._params = isinstance(host, Path), version.draft.params
        recorded, values = version.outcome.recording.program.launches[0], version.outcome.values
        assert recorded.triton is not None
        self._call, self._given = recorded.triton, values.given if values else {}
        self._source = TritonFile(path, version.draft.texts[path], recorded.name, self._call.constexprs)
        self._constants = self._source.module_constants()
        known = {**self._constants, **self._given, **self._call.constexprs}
        self.values = {name: value for name, value in known.items() if type(value) is int}
        self.values[MULTIBUFFER] = self._call.multi_buffering != "off"
        names_of_grid = [name for name in ("grid", "blocks") if name not in self._given]
        self._grid_name = next((name for name in names_of_grid if name in self._params), names_of_grid[0])
        if isinstance(host, Path):
            self.grid = "x".join(map(str, self._call.grid)).removesuffix("x1").removesuffix("x1")
        else:
            self.grid = str(self._params.get(self._grid_name, host.blocks))
        uses_cube = any(block.kind is CoreKind.CUBE for block in recorded.blocks)
        self._cores = chip.core_count(CoreKind.CUBE if uses_cube else CoreKind.VECTOR)

    @property
    def blocks(self) -> list[str]:
        """The constexprs that are named as a block or a share, or else those that set a tensor's shape."""
        names = [name for name in (*self._call.constexprs, *self._constants) if self.values.get(name, 0) > 0]
        named = [name for name in names if is_named_as_block(name) or _COUNTS_WORK.search(name)]
        return named or [name for name in names if self._source.sets_a_shape(name)]

    @property
    def free_axes(self) -> list[int]:
        """Those of the grid whose size the kernel may take as it comes."""
        axes = [axis for axis, size in enumerate(self._call.grid) if axis == 0 or size > 1]
        return [axis for axis in axes if self._call.reads_grid or self._copies_of_size(axis)]

    def with_block(self, name: str, *, doubled: bool) -> Iterator[Move]:
        """A grid that does not follow the block is first changed with it, so that it covers as much."""
        old = self.values[name]
        new = 2 * old if doubled else old // 2
        if not new:
            return
        way = self._setting(name, new)
        if not (doubled or self._source.steps_by(name)) and any(isinstance(part, Edit) for part in way):
            raise NoPatchError(
                Message(
                    "The kernel does not step by {name}, so a smaller one may be wrong for other shapes.",
                    name=name,
                )
            )
        follows = re.search(rf"\b{re.escape(name)}\b", self.grid)
        if self._source.steps_by(name) and not (follows or self.free_axes):
            for axis, size in enumerate(self._call.grid):
                new_size = ceil_div(size * old, new)
                if new_size != size and (axis == 0 or size > 1):
                    with contextlib.suppress(NoPatchError):  # the script computes it
                        yield Move({name: new}, [*way, *self._with_size(axis, new_size).way])
        yield Move({name: new}, way)

    def with_cores(self, axis: int) -> Iterator[Move]:
        """A program for each core."""
        others = math.prod(self._call.grid) // self._call.grid[axis]
        size = max(1, self._cores // others)
        if size != self._call.grid[axis]:
            yield self._with_size(axis, size)

    def with_grid(self, axis: int, *, doubled: bool) -> Iterator[Move]:
        size = self._call.grid[axis]
        if doubled or size > 1:
            yield self._with_size(axis, 2 * size if doubled else size // 2)

    def with_other_buffering(self) -> Iterator[Move]:
        new = not self.values[MULTIBUFFER]
        yield Move({MULTIBUFFER: new}, self._setting(MULTIBUFFER, new))

    def _with_size(self, axis: int, size: int) -> Move:
        copies = self._copies_of_size(axis)
        if self._is_script:  # whose grid and arguments may well share a variable
            edits = self._source.in_grids(axis, self._call.grid[axis], size, takes_any=True)
            return Move(dict.fromkeys(copies, size), _required([*edits], Message("the grid")))
        way = [
            NewParam(self._grid_name, self._grid_with(axis, size)),
            *self._source.in_grids(axis, self._call.grid[axis], size),
            *(part for name in copies for part in self._setting(name, size)),
        ]
        return Move(dict.fromkeys(copies, size), way)

    def _copies_of_size(self, axis: int) -> list[str]:
        """Arguments such as `num_cores`, which tell the kernel its grid."""
        names = (name for name in self.values if _COUNTS_PROGRAMS.search(name))
        return [
            name
            for name in names
            if self.values[name] == self._call.grid[axis] and not _COUNTS_WORK.search(name)
        ]

    def _grid_with(self, axis: int, size: int) -> str:
        """The other axes stay as they are written."""
        sizes = self.grid.split("x")
        if not all(map(str.isdecimal, sizes)):
            written = ast.parse(self.grid.strip(), mode="eval").body
            sizes = [
                *map(ast.unparse, written.elts if isinstance(written, ast.Tuple | ast.List) else [written])
            ]
        sizes[axis] = str(size)
        return ("x" if all(map(str.isdecimal, sizes)) else ", ").join(sizes)

    def _setting(self, name: str, new: int) -> Way:
        """The file's own launches are not run, so a value that they pass is given with `-D` as well."""
        if name in self._constants:
            return self._source.of_module_constant(name, new)
        if self._is_script:
            edits = self._source.edits(name, self.values[name], new, is_given=self._source.is_passed(name))
            return _required([*itertools.chain(*edits)], name)
        is_given = self._given.get(name) is not None
        try:
            own, at_launches = self._source.edits(name, self.values[name], new, is_given=is_given)
        except NoPatchError:
            return [NewParam(name, new)]
        is_by_arg = is_given and name not in self._params  # which cannot be left out
        return [*own, *at_launches, NewParam(name, None if own and not is_by_arg else new)]


def _required(edits: Way, name: str) -> Way:
    if not edits:
        raise NoPatchError(Message("The script has no number that sets {name}.", name=name))
    return edits

"""Which pairs of accesses would be races if no flag or barrier ordered them."""

from functools import cached_property

import numpy as np

from aicprof.profiler.hazards.sharing import Accesses, Pairs, Use
from aicprof.profiler.hazards.wording import is_small_mmad
from aicprof.profiler.model.hardware import Pipe
from aicprof.profiler.model.program import VARIES, Program
from aicprof.profiler.model.table import UNKNOWN, Bools, Ints


class Stakes:
    def __init__(self, program: Program) -> None:
        self._forms = program.forms

    def at_stake(self, accesses: Accesses, pairs: Pairs) -> Pairs:
        """The pairs that the hardware does not keep in order by itself, and whose order matters."""
        first, then = pairs.first, pairs.then
        if not len(first):
            return pairs
        first_pipe, then_pipe = accesses.pipe[first], accesses.pipe[then]
        first_use, then_use = accesses.use[first], accesses.use[then]

        # The scalar unit keeps its own order. So does the Cube, but not after a small Mmad.
        in_order = (first_pipe == then_pipe) & ((first_pipe == Pipe.S) | (first_pipe == Pipe.M))
        in_order &= ~self._is_small_mmad[accesses.form[first]]
        # A scalar read is over at once.
        in_order |= (first_pipe == Pipe.S) & (first_use == Use.READ)
        # The vendor's samples show that Fixpipe finds the scales which its own pipe has just loaded.
        in_order |= (first_pipe == Pipe.FIX) & (then_pipe == Pipe.FIX) & (then_use == Use.READ)
        in_order |= accesses.step[first] == accesses.step[then]
        in_order &= accesses.block[first] == accesses.block[then]  # all of that holds only within a core

        writes_the_same = (accesses.repeats[then] == 1) & (first_use == Use.WRITE) & (then_use == Use.WRITE)
        # A barrier between two atomic writes is still not needless: it fixes how their sum rounds.
        both_atomic = (first_use == Use.ATOMIC) & (then_use == Use.ATOMIC)
        return pairs.where(pairs.seen & ~(in_order | writes_the_same | both_atomic))

    def at_stake_locally(self, accesses: Accesses, pairs: Pairs) -> Pairs:
        """The same for local memory, where two calls may also be known to write the same."""
        pairs = self.at_stake(accesses, pairs)
        if not len(pairs.first):
            return pairs
        for content in (self._load_id, self._fill_id):
            first, then = content[accesses.form[pairs.first]], content[accesses.form[pairs.then]]
            pairs = pairs.where((first != then) | (first == UNKNOWN))
        return pairs

    @cached_property
    def _is_small_mmad(self) -> Bools:
        return np.array([*map(is_small_mmad, self._forms)], bool)

    @cached_property
    def _load_id(self) -> Ints:
        """A number for each distinct load from L1. One that is made twice leaves the same in either order."""
        load_ids: dict[object, int] = {}
        load_id = np.full(len(self._forms), UNKNOWN)
        for index, form in enumerate(self._forms):
            if form.pipe is Pipe.MTE1 and any(operand.reads for operand in form.operands):
                load_id[index] = load_ids.setdefault((form.op, form.operands), len(load_ids))
        return load_id

    @cached_property
    def _fill_id(self) -> Ints:
        """For each part of an `InitOutput` call, a number for its value.

        Such a call fills spare UB and copies that out. Another call with the same value changes none of it.
        """
        value_ids: dict[object, int] = {}
        value_id_by_site: dict[object, int] = {}
        for form in self._forms:
            if form.parent == "InitOutput" and form.op == "Duplicate" and form.scalar != VARIES:
                value = 0 if form.scalar in ("0", "0.0") else (form.scalar, form.dtype)
                value_id_by_site[form.location, form.callers] = value_ids.setdefault(value, len(value_ids))
        value_id = np.full(len(self._forms), UNKNOWN)
        for index, form in enumerate(self._forms):
            if form.parent == "InitOutput":
                value_id[index] = value_id_by_site.get((form.location, form.callers), UNKNOWN)
        return value_id

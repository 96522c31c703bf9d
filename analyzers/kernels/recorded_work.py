"""What a kernel's blocks did, by its recorded program: instructions, buffers, traffic and hazards."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from aicprof.analyzers.banks.conflicts import Conflict, find_conflicts
from aicprof.analyzers.banks.fixes import FixSearch
from aicprof.analyzers.kernels.launch_group import LaunchGroup
from aicprof.analyzers.kernels.triton_source import TritonSource
from aicprof.profiler.base.location import Location
from aicprof.profiler.edits.editor import Editor
from aicprof.profiler.model.code import Code
from aicprof.profiler.model.hardware import COPY_PIPES
from aicprof.profiler.model.hazard import Hazard
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.product import Product
from aicprof.profiler.model.program import Block, Buffer, Form
from aicprof.profiler.model.traffic import Traffic, traffic_of
from aicprof.profiler.model.triton_call import TritonCall

_CLOCK_WAITS = 0.5  # of its instructions: a kernel that reads the clock so often waits for it


class RecordedWork(LaunchGroup):
    """All of this is empty unless the profile holds its program."""

    @cached_property
    def blocks(self) -> list[Block]:
        program = self.profile.program
        if program is None:
            return []
        return [block for index in self.launches for block in program.launches[index].blocks]

    @property
    def location(self) -> Location | None:
        """Where it is launched."""
        return self.profile.program.launches[self.launches[0]].location if self.profile.program else None

    @property
    def triton(self) -> TritonCall | None:
        """How it is launched, if it is a Triton kernel."""
        return self.profile.program.launches[self.launches[0]].triton if self.profile.program else None

    @cached_property
    def triton_source(self) -> TritonSource:
        assert self.triton is not None
        assert self.profile.program is not None
        sizes = [name for name, value in self.triton.constexprs.items() if type(value) is int]
        has_run = {form.location for form in self.counts}
        has_run.update(line.location for work in self.profile.program.works for line in work)
        return TritonSource(self.profile.files, self.name, sizes, self.profile.source.params, has_run)

    def editor(self) -> Editor:
        assert self.profile.program is not None
        assert self.profile.chip is not None
        return Editor(self.profile.program, self.profile.chip, self.launches.tolist())

    @cached_property
    def products(self) -> list[Product]:
        program = self.profile.program
        if program is None:
            return []
        return [product for index in self.launches for product in program.launches[index].products]

    @cached_property
    def codes(self) -> list[Code]:
        """The distinct codes of its blocks."""
        program = self.profile.program
        return [*dict.fromkeys(map(program.code_of, self.blocks))] if program else []

    @cached_property
    def counts(self) -> dict[Form, int]:
        """How often each form ran, over all cores."""
        if (program := self.profile.program) is None:
            return {}
        counts = program.form_counts(self.blocks).tolist()
        return {form: count for form, count in zip(program.forms, counts, strict=True) if count}

    @cached_property
    def buffers(self) -> dict[int, Buffer]:
        buffers = self.profile.program.buffers if self.profile.program else ()
        return {index: buffers[index] for block in self.blocks for index in block.buffers}

    @cached_property
    def bank_fixes(self) -> FixSearch | None:
        program, chip = self.profile.program, self.profile.chip
        return FixSearch(program, chip, self.counts) if program and chip else None

    @cached_property
    def conflicts(self) -> list[Conflict]:
        return find_conflicts(self.name, self.bank_fixes, bool(self.triton)) if self.bank_fixes else []

    @cached_property
    def traffic(self) -> dict[int, Traffic]:
        return traffic_of(self.profile.program, self.blocks) if self.profile.program else {}

    @property
    def hazards(self) -> list[Hazard]:
        return [hazard for hazard in self.profile.hazards or () if hazard.kernel == self.name]

    @cached_property
    def short_of_scratch(self) -> dict[Location, Hazard]:
        """By their lines, the high-level calls that work in many parts."""
        return {hazard.location: hazard for hazard in self.hazards if hazard.kind == "short-scratch"}

    @cached_property
    def waits_for_the_clock(self) -> Location | None:
        """The line of a loop that reads the clock, if the kernel does little else."""
        reads = {form: count for form, count in self.counts.items() if form.kind is Kind.READ_CLOCK}
        if not reads:
            return None
        most_run = max(reads, key=reads.__getitem__)
        does_little_else = reads[most_run] > _CLOCK_WAITS * sum(self.counts.values())
        is_in_a_loop = reads[most_run] > len(self.blocks)
        return most_run.location if does_little_else and is_in_a_loop else None

    def gm_copies(self) -> Iterator[tuple[Form, int, int]]:
        """Each form that copies to or from global memory, how often it ran, and the bytes of one copy."""
        for form, count in self.counts.items():
            if self.profile.program and form.pipe in COPY_PIPES:
                for operand in self.profile.program.global_operands(form):
                    yield form, count, operand.total_bytes

    @cached_property
    def trips_by_line(self) -> Counter[Location]:
        """For each line that copies to or from global memory: the most copies that one block makes there.

        A function that is called from several places, such as for several tensors, counts once for each.
        """
        return self._most_runs({form: 1 for form, _, _ in self.gm_copies()})

    @cached_property
    def runs_by_line(self) -> Counter[Location]:
        """For each line with an instruction: the most runs in one block. An element access is one run."""
        return self._most_runs(
            {form: form.elements if form.kind is Kind.SCALAR else 1 for form in self.counts}
        )

    def _most_runs(self, runs: Mapping[Form, int]) -> Counter[Location]:
        """By line: how often one block runs one of its calls. `runs` is what one instruction counts for."""
        program, most = self.profile.program, Counter[Location]()
        if program is None or not runs:
            return most
        sites: dict[tuple[Location, tuple[Location, ...], str], int] = {}
        site, weight = np.zeros((2, len(program.forms)), np.int64)
        for index, form in enumerate(program.forms):
            if form in runs:
                site[index] = sites.setdefault((form.location, form.callers, form.op), len(sites))
                weight[index] = runs[form]
        by_code = [
            np.bincount(site[code.used], weight[code.used] * code.counts[code.used], len(sites))
            for code in self.codes
        ]
        for (location, _, _), count in zip(sites, np.max(by_code, axis=0).tolist(), strict=False):
            most[location] = max(most[location], int(count))
        return most

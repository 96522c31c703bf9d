"""Takes what C++ has recorded by itself into the core and its launch."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from aicprof.profiler.cpp.process.recall.native import WRITE_WORDS, append_words
from aicprof.profiler.cpp.process.recall.table import CallTable
from aicprof.profiler.model.program import Operand
from aicprof.profiler.recording.core import Core
from aicprof.profiler.recording.global_writes import GlobalWrite


class _PackedWrites(NamedTuple):
    """Writes of one block, as the journal has them. `first` is the number of the first."""

    words: "array[int]"
    first: int
    place: int
    horizon: int
    operands: Mapping[int, Operand]  # by form

    def _rows(self) -> Iterator[tuple[int, ...]]:
        return zip(*(self.words[column::WRITE_WORDS] for column in range(WRITE_WORDS)), strict=True)

    def to(self, wanted: int) -> Iterator[GlobalWrite]:
        for number, (buffer, instruction, form, offset, _) in enumerate(self._rows(), self.first):
            if buffer == wanted:
                operand = self.operands[form]
                yield GlobalWrite(number, self.place, self.horizon, instruction, operand, offset, form)

    def skipped_in(self, wanted: int) -> Iterator[tuple[Operand, int, int]]:
        for buffer, _, form, offset, mark in self._rows():
            if buffer == wanted and mark:
                yield self.operands[form], offset, mark


def take_journal(table: CallTable, core: Core) -> None:
    """Empties the journal, which holds only what this core has recorded."""
    journal = table.journal
    if journal.instruction_count:
        append_words(core.forms, journal.forms, journal.instruction_count)
        append_words(core.offsets, journal.offsets, journal.instruction_count)
    if journal.work_count:
        append_words(core.work, journal.work, 2 * journal.work_count)
    if journal.write_count:
        _take_writes(table, core)
    if journal.note_count:
        _take_notes(table, core)
    journal.latest = journal.instruction_count = journal.work_count = 0


def _take_writes(table: CallTable, core: Core) -> None:
    journal, launch, words = table.journal, core.launch, array("q")
    count, journal.write_count = journal.write_count, 0
    append_words(words, journal.writes, WRITE_WORDS * count)
    first_number = launch.coherence.now + 1
    packed = _PackedWrites(words, first_number, core.place, core.scalar_cache.horizon, table.global_operands)
    launch.coherence.now += count
    _, _, _, latest_offset, _ = words[-WRITE_WORDS:]
    launch.writes.count(core.place, count, latest_offset)
    for buffer in set(words[::WRITE_WORDS]):
        launch.writes.add_packed(buffer, packed.to(buffer))
        if not core.recorder.computes:
            core.recorder.uncomputed[buffer].mark_later(packed.skipped_in(buffer))


def _take_notes(table: CallTable, core: Core) -> None:
    journal = table.journal
    for number, passes in Counter(journal.notes[: journal.note_count]).items():
        transition = table.transitions[number]
        core.products += list(transition.products) * passes
        for hazard, count in transition.hazards.items():
            core.recorder.hazards[hazard] += count * passes
    journal.note_count = 0

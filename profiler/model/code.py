"""The instructions of a block, in two parts: its code, which other blocks share, and its addresses.

Both hold each stretch that repeats once, as loops.py finds it. Two of them are equal if they unfold to the
same, wherever their loops are.
"""

import zlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from aicprof.profiler.model.loops import Folded, fold, fold_addresses
from aicprof.profiler.model.scalar_work import WorkDone
from aicprof.profiler.model.table import Bools, Ints


class Listing:
    """The forms that a block runs, in order. Its instructions are numbered from 0.

    `addressed` lists those of its forms that have a global operand.
    """

    def __init__(self, forms: Folded, addressed: Ints) -> None:
        self.forms, self.addressed = forms, addressed

    @staticmethod
    def of(forms: Folded, has_address: Bools) -> "Listing":
        """`has_address` says for each form of the program whether it has a global operand."""
        used = np.flatnonzero(np.bincount(forms.values))
        return Listing(forms, used[has_address[used]])

    @cached_property
    def form(self) -> Ints:
        """The form of each instruction."""
        return _read_only(self.forms.unfold())

    @cached_property
    def counts(self) -> Ints:
        """How often each form runs, up to the last one that does."""
        return _read_only(counts_of(self.forms))

    @cached_property
    def used(self) -> Ints:
        """The distinct forms, in rising order."""
        return _read_only(np.flatnonzero(self.counts))

    @cached_property
    def address_rows(self) -> Ints:
        """The instructions that have an address."""
        has_address = np.zeros(len(self.counts), bool)
        has_address[self.addressed] = True
        return _read_only(np.flatnonzero(has_address[self.form]))

    @cached_property
    def address_forms(self) -> Ints:
        """The form of each instruction that has an address."""
        return _read_only(self.form[self.address_rows])

    def __len__(self) -> int:
        return len(self.forms)


class Code(Listing):
    """A listing, and the scalar work before its instructions. `works` and `work_rows` are its columns.

    Within a program, equal codes are one object, so a code is a cheap key for all that follows from it.
    """

    def __init__(self, forms: Folded, works: Folded, work_rows: Folded, addressed: Ints) -> None:
        super().__init__(forms, addressed)
        self.works, self.work_rows = works, work_rows

    @staticmethod
    def folded_work(work: WorkDone) -> tuple[Folded, Folded]:
        """The `works` and `work_rows` of this work."""
        return fold(work.work), fold_addresses(work.instruction, keys=np.zeros(len(work), np.int64))

    def renumbered(self, new_ids: Ints) -> "Code":
        """The code in a program in which each form has this index. The forms must keep their order."""
        if np.array_equal(new_ids[self.used], self.used):
            return self
        forms = Folded(new_ids[self.forms.values], self.forms.loops)
        return Code(forms, self.works, self.work_rows, new_ids[self.addressed])

    @cached_property
    def work(self) -> WorkDone:
        """It is empty where work was not counted."""
        return WorkDone(instruction=self.work_rows.unfold(), work=self.works.unfold())

    @cached_property
    def _checksum(self) -> int:
        return _checksum(self.forms) ^ _checksum(self.works) << 1

    def __hash__(self) -> int:
        return self._checksum

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Code)
            and self._checksum == other._checksum
            and np.array_equal(self.form, other.form)
            and np.array_equal(self.addressed, other.addressed)
            and self.work == other.work
        )

    def __reduce__(self) -> tuple[type["Code"], tuple[object, ...]]:
        """A copy, or a code that is sent to another process, has nothing unfolded."""
        return Code, (self.forms, self.works, self.work_rows, self.addressed)


class Addresses:
    """The `gm_offset` of each instruction of a block that has a global operand, in order."""

    def __init__(self, offsets: Folded) -> None:
        self.offsets = offsets

    @classmethod
    def of(cls, offsets: Ints, listing: Listing, like: "Addresses | None") -> "Addresses":
        """The addresses with their loops. Those of `like`, a block with the same listing, are tried first.

        Such blocks mostly differ only in where they start.
        """
        if like is not None:
            moved = Folded(offsets[like._first_trips], like.offsets.loops)
            if np.array_equal(moved.unfold(), offsets):
                return cls(moved)
        return cls(fold_addresses(offsets, listing.address_forms))

    def unfold(self) -> Ints:
        return _read_only(self.offsets.unfold())

    @cached_property
    def _first_trips(self) -> Ints:
        """Where each of the values that are held stands in the whole."""
        held = np.arange(len(self.offsets.values))
        return np.maximum.accumulate(self.offsets.repeated(held)).searchsorted(held)

    @cached_property
    def _checksum(self) -> int:
        return _checksum(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets)

    def __hash__(self) -> int:
        return self._checksum

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Addresses)
            and self._checksum == other._checksum
            and np.array_equal(self.unfold(), other.unfold())
        )


def counts_of(folded: Folded) -> Ints:
    """How often each number occurs, up to the largest one that does."""
    return np.bincount(folded.values, folded.times()).astype(np.int64)


def _checksum(folded: Folded) -> int:
    return zlib.crc32(np.ascontiguousarray(folded.unfold()).data)


def _read_only(column: Ints) -> Ints:
    view = column.view()
    view.setflags(write=False)
    return view


def offset_ranges(blocks: Iterable[tuple[Code, Addresses]]) -> dict[int, tuple[int, int]]:
    """For each form with a global operand that these blocks run, its lowest and highest `gm_offset`."""
    ranges: dict[int, tuple[int, int]] = {}
    for code, addresses in blocks:
        offsets = addresses.unfold()
        lowest = np.full(len(code.counts), offsets.max(initial=0))
        highest = np.full(len(code.counts), offsets.min(initial=0))
        np.minimum.at(lowest, code.address_forms, offsets)
        np.maximum.at(highest, code.address_forms, offsets)
        for form in code.addressed.tolist():
            low, high = int(lowest[form]), int(highest[form])
            known_low, known_high = ranges.get(form, (low, high))
            ranges[form] = min(low, known_low), max(high, known_high)
    return dict(sorted(ranges.items()))


class CodeTables:
    """Gives each distinct code, and each distinct list of addresses, its index in a program."""

    def __init__(self) -> None:
        self.codes: list[Code] = []
        self.addresses: list[Addresses] = []
        self._code_ids: dict[Code, int] = {}
        self._address_ids: dict[Addresses, int] = {}
        self._last_addresses: dict[Code, Addresses] = {}

    def add(self, form: Ints, gm_offset: Ints, work: WorkDone, has_address: Bools) -> tuple[int, int]:
        """The indices of the code and of the addresses of a block with these instructions."""
        listing = Listing.of(Folded(form), has_address)
        as_given = Code(listing.forms, Folded(work.work), Folded(work.instruction), listing.addressed)
        if (code_id := self._code_ids.get(as_given)) is None:
            code_id = self.code_id(Code(fold(form), *Code.folded_work(work), listing.addressed))
        code = self.codes[code_id]
        offsets = gm_offset[code.address_rows]
        if (addresses_id := self._address_ids.get(Addresses(Folded(offsets)))) is None:
            self._last_addresses[code] = Addresses.of(offsets, code, self._last_addresses.get(code))
            addresses_id = self.addresses_id(self._last_addresses[code])
        return code_id, addresses_id

    def code_id(self, code: Code) -> int:
        index = self._code_ids.setdefault(code, len(self.codes))
        if index == len(self.codes):
            self.codes.append(code)
        return index

    def addresses_id(self, addresses: Addresses) -> int:
        index = self._address_ids.setdefault(addresses, len(self.addresses))
        if index == len(self.addresses):
            self.addresses.append(addresses)
        return index

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.codes), len(self.addresses)

    def forget_after(self, codes: int, addresses: int) -> None:
        """Goes back to earlier `sizes`."""
        while len(self.codes) > codes:
            del self._code_ids[self.codes.pop()]
        while len(self.addresses) > addresses:
            del self._address_ids[self.addresses.pop()]

"""The tilings that are worth trying for a product. Each is whole, and fits in L0 and L1."""

from collections.abc import Iterator
from typing import NamedTuple

from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.matmul.tiling import SUM_BYTES, WholeTiling, is_in_python, unit_of
from aicprof.profiler.model.hardware import Memory, ceil_div, round_up
from aicprof.profiler.model.product import Product

_LONGEST_SIDE = 256  # of a tile of C: the bias table holds no more columns
_SIDES = 128, 256  # either way round they fill L0C, and so need the fewest loads for each product


class Candidate(NamedTuple):
    """`label` names it among the others, and `why` says what it does better."""

    tiling: WholeTiling
    label: Message
    why: Message


class Tilings:
    """`room` has the bytes that Matmul may take in each memory. A copied row should fill `line_bytes`."""

    def __init__(self, product: Product, room: dict[Memory, int], line_bytes: int) -> None:
        self._product, self._room, self._line_bytes = product, room, line_bytes
        self._now, self._unit = WholeTiling.of(product), unit_of(product)

    def candidates(self) -> list[Candidate]:
        """Those that change least come first."""
        found = dict[WholeTiling, Candidate]()
        for candidate in self._proposed():
            if candidate.tiling != self._now and self._fits(candidate.tiling):
                found.setdefault(candidate.tiling, candidate)
        return [*found.values()]

    def best_bases(self) -> tuple[int, int]:
        """The baseM and baseN with which the fewest bytes are copied. They stay, unless others copy fewer."""
        product, now = self._product, (self._now.base_m, self._now.base_n)
        area, choices = self._room[Memory.L0C] // SUM_BYTES, [now]
        for most_m in _SIDES:
            base_m = self._base(product.m, most_m)
            if most_n := min(_LONGEST_SIDE, area // base_m // self._unit * self._unit):
                choices.append((base_m, self._base(product.n, most_n)))

        def copied(bases: tuple[int, int]) -> int:
            return ceil_div(product.n, bases[1]) * product.m + ceil_div(product.m, bases[0]) * product.n

        return min(choices, key=copied)

    def _base(self, length: int, most: int) -> int:
        """The longest side, or one that cuts `length` evenly where that would leave a short last tile."""
        if length > most and not 0 < length % most < most / 2:
            return most
        return round_up(ceil_div(length, ceil_div(length, most)), self._unit)

    def _proposed(self) -> Iterator[Candidate]:
        now, product = self._now, self._product
        is_shallow = now.depth_a < 2 * now.step_a or now.depth_b < 2 * now.step_b
        if is_shallow and product.k > now.base_k:
            yield Candidate(
                now._replace(
                    depth_a=max(now.depth_a, 2 * now.step_a), depth_b=max(now.depth_b, 2 * now.step_b)
                ),
                Message("two steps in L1"),
                Message("L1 is then filled while it is read."),
            )
        yield Candidate(
            self._streaming(now.base_m, now.base_n),
            Message("other steps along K"),
            Message("L1 and L0 are then filled in large pieces while the Cube works."),
        )
        base_m, base_n = self.best_bases()
        best = self._streaming(base_m, base_n)
        yield Candidate(
            best,
            Message("tiles of {rows} × {columns}", rows=base_m, columns=base_n),
            Message("Each loaded byte is then used more often."),
        )
        if not is_in_python(product):
            yield from self._keeping(best)

    def _streaming(self, base_m: int, base_n: int) -> WholeTiling:
        """Two tiles of each operand fill L0, and L1 has two steps, with rows of a whole line if they fit."""
        product, unit = self._product, self._unit
        half_l0 = min(self._room[Memory.L0A] // base_m, self._room[Memory.L0B] // base_n) // 2
        base_k = max(unit, min(round_up(product.k, unit), half_l0 * 8 // product.bits // unit * unit))
        if base_k < product.k:
            base_k = 2 ** (base_k.bit_length() - 1)  # so that steps end with a line of memory
        along_k = ceil_div(product.k, base_k)
        has_more_tiles = product.m > base_m or product.n > base_n
        has_second_c = 2 * base_m * base_n * SUM_BYTES <= self._room[Memory.L0C]
        tiling = self._now._replace(
            base_m=base_m,
            base_n=base_n,
            base_k=base_k,
            doubles_l0=True,
            doubles_l0c=has_more_tiles and has_second_c and not is_in_python(product),
            in_steps=product.in_steps or along_k > 1,
        )
        step = min(along_k, ceil_div(self._line_bytes * 8, base_k * product.bits))
        while True:
            tiling = tiling._replace(step_a=step, step_b=step, depth_a=2 * step, depth_b=2 * step)
            if step == 1 or self._fits(tiling):
                return tiling
            step //= 2

    def _keeping(self, tiling: WholeTiling) -> Iterator[Candidate]:
        """One step of an operand covers K, so it stays in L1 for a whole row or column of tiles."""
        product, along_k = self._product, ceil_div(self._product.k, tiling.base_k)
        steps = sorted({tiling.step_a, max(1, tiling.step_a // 2)}, reverse=True)
        keeping_a = (
            tiling._replace(step_a=along_k, depth_a=along_k, step_b=step, depth_b=2 * step, goes_along_n=True)
            for step in steps
        )
        keeping_b = (
            tiling._replace(
                step_b=along_k, depth_b=along_k, step_a=step, depth_a=2 * step, goes_along_n=False
            )
            for step in steps
        )
        for name, uses, choices in (
            ("A", ceil_div(product.n, tiling.base_n), keeping_a),
            ("B", ceil_div(product.m, tiling.base_m), keeping_b),
        ):
            if uses > 1 and (fitting := next(filter(self._fits, choices), None)):
                why = Message(
                    "{matrix} then stays in L1 for {count} tiles of C, and is copied only once.",
                    matrix=name,
                    count=uses,
                )
                yield Candidate(fitting, Message("{matrix} kept in L1", matrix=name), why)

    def _fits(self, tiling: WholeTiling) -> bool:
        needed = tiling.needed_bytes(self._product.bits)
        return all(size_bytes <= self._room[memory] for memory, size_bytes in needed.items())

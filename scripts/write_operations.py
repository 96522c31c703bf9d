"""Writes the C++ overloads, the Python names and the table in the docs of the regular Vector operations.

They follow from the rows of profiler/ops/vector/elementwise.py.
"""

import re
from pathlib import Path

from aicprof.profiler.chips.files import load_chip
from aicprof.profiler.ops.vector.elementwise import ROWS
from aicprof.profiler.ops.vector.operation import Binary, Operation, Unary, WithScalar

ROOT = Path(__file__).parents[1]
OPERANDS = {Unary: "dst, src", Binary: "dst, src0, src1", WithScalar: "dst, src, scalar"}


def header() -> str:
    lines = ["// Written by scripts/write_operations.py, and included by vector.h alone."]
    for row in ROWS.values():
        types = "(typename T, typename U), U" if row.converts else "(typename T), T"
        shape = type(row).__name__.upper()
        lines += (f'AICPROF_{shape}({name}, "{row.name}", {types})' for name in (row.name, *row.aliases))
        if isinstance(row, WithScalar) and not row.converts:
            lines.append(f'AICPROF_NAMING_SCALAR({row.name}, "{row.name}")')
    return "\n".join(lines) + "\n"


def table_row(python_name: str, row: Operation) -> str:
    cpp_names = ", ".join(f"`{name}`" for name in (row.name, *row.aliases))
    operands = f"`{OPERANDS[type(row)]}`"
    if row.accumulates:
        operands += "; reads `dst` too"
    types = dict.fromkeys([*load_chip().vector.repeat_cycles.get(row.name, {}), *row.types])
    return f"| {cpp_names} | `{python_name}` | {operands} | {', '.join(types).replace('_', ' ')} |\n"


def table() -> str:
    head = "| C++ | Python | operands | types on the 910B |\n|---|---|---|---|\n"
    return head + "".join(table_row(name, row) for name, row in ROWS.items())


def python_names(template: str) -> str:
    """A line for the name of each operation, which is put into `template`."""
    return "".join(f"    {template.format(name)},\n" for name in sorted(ROWS))


def files() -> dict[Path, str]:
    """The text that each generated file should have."""
    api, docs = ROOT / "aicprof/ascendc.py", ROOT / "docs/vector-operations.md"
    with_imports = re.sub(r"(?<=elementwise import \(\n)[^)]*", python_names("{}"), api.read_text())
    return {
        ROOT / "profiler/cpp/include/aicprof/basic/operations.h": header(),
        api: re.sub(r"(?<=__all__ \+= \[\n)[^]]*", python_names('"{}"'), with_imports),
        docs: re.sub(r"\| C\+\+ \| Python .*\n(\|.*\n)*", table(), docs.read_text()),
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)

"""An operator's host half names functions for other chips. It needs only those that it calls."""

import json
import subprocess
from pathlib import Path


def stubs_for(library: Path) -> str:
    """The source of a function that stops the run, for each that the library lacks."""
    symbols, names = (
        subprocess.run(
            ["nm", "-Dup", *options, library], capture_output=True, text=True, check=False
        ).stdout.splitlines()
        for options in ((), ("-C",))
    )
    lines = ['#include "aicprof/engine.h"']
    for index, (symbol, name) in enumerate(zip(symbols, names, strict=True)):
        (kind, symbol), name = symbol.split(), name.split(maxsplit=1)[1].partition("(")[0]
        if kind == "U" and "@" not in symbol and not name.startswith("aicprof"):  # the system's have versions
            what = json.dumps(name)
            lines.append(
                f'void absent{index}() asm("{symbol}");\n'
                f'void absent{index}() {{ aicprof::call(aicprof::Site::here("", 0), "Undefined", {what}); }}'
            )
    return "\n".join([*lines, ""])

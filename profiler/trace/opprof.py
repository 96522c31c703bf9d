"""Writes an engine's profile in the layout of `msprof op`, for the scripts that people have for that."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from aicprof.profiler.base.errors import InputError
from aicprof.profiler.base.messages import Message
from aicprof.profiler.base.output import write_folder
from aicprof.profiler.model.chip import Chip
from aicprof.profiler.model.hardware import CoreKind, Pipe
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.profile import PS_PER_US, Counters, Profile
from aicprof.profiler.model.table import Floats
from aicprof.profiler.trace.msprof_names import EXPORT_NOTE, UNITS
from aicprof.profiler.trace.simulator_view import simulator_files

# msprof's columns, in its order (CANN 8.5). Those that the model has no figure for hold NA.
_TABLES = {
    "PipeUtilization": """aic_time(us) aic_total_cycles aic_cube_time(us) aic_cube_ratio aic_scalar_time(us)
        aic_scalar_ratio aic_mte1_time(us) aic_mte1_ratio aic_mte2_time(us) aic_mte2_ratio aic_mte3_time(us)
        aic_mte3_ratio aic_fixpipe_time(us) aic_fixpipe_ratio aic_icache_miss_rate aiv_time(us)
        aiv_total_cycles aiv_vec_time(us) aiv_vec_ratio aiv_scalar_time(us) aiv_scalar_ratio aiv_mte2_time(us)
        aiv_mte2_ratio
        aiv_mte3_time(us) aiv_mte3_ratio aiv_icache_miss_rate""",
    "ResourceConflictRatio": """aic_time(us) aic_total_cycles aic_cube_wait_ratio aic_mte1_wait_ratio
        aic_mte2_wait_ratio aic_mte3_wait_ratio aiv_time(us) aiv_total_cycles aiv_vec_total_cflt_ratio
        aiv_vec_bankgroup_cflt_ratio aiv_vec_bank_cflt_ratio aiv_vec_resc_cflt_ratio aiv_vec_mte_cflt_ratio
        aiv_vec_wait_ratio aiv_mte1_wait_ratio aiv_mte2_wait_ratio aiv_mte3_wait_ratio""",
    "Memory": """aic_time(us) aic_total_cycles aic_mte1_ratio aic_mte2_ratio aic_mte3_ratio aiv_time(us)
        aiv_total_cycles aiv_mte2_ratio aiv_mte3_ratio GM_to_L1_datas(KB) L1_to_GM_datas(KB)(estimate)
        L0C_to_GM_datas(KB) GM_to_UB_datas(KB) UB_to_GM_datas(KB)""",
}
_SHARED_CORE = (
    "aic_vec_time(us)",
    "aic_vec_ratio",
    "aic_vec_bankgroup_cflt_ratio",
    "aic_vec_bank_cflt_ratio",
)
_FORMULA_STARTS = tuple("=+-@\t\r")  # a spreadsheet would run a cell that starts with one of these
_MOVED = {
    (CoreKind.CUBE, Pipe.MTE2): "GM_to_L1_datas(KB)",
    (CoreKind.CUBE, Pipe.MTE3): "L1_to_GM_datas(KB)(estimate)",
    (CoreKind.CUBE, Pipe.FIX): "L0C_to_GM_datas(KB)",
    (CoreKind.VECTOR, Pipe.MTE2): "GM_to_UB_datas(KB)",
    (CoreKind.VECTOR, Pipe.MTE3): "UB_to_GM_datas(KB)",
}


def write_opprof(profile: Profile, path: Path) -> Path:
    """Returns the folder that it wrote: `path` if that is named `OPPROF*`, or else a new one within it."""
    source = profile.source
    if source.format != "aicprof" or (chip := profile.chip) is None:
        raise InputError(
            Message("{name} is not a trace from aicprof run: export it --to perfetto", name=source.name)
        )
    folder = path if path.name.startswith("OPPROF") else path / f"OPPROF_{_file_name(Path(source.name).stem)}"
    if folder.is_dir() and any(folder.iterdir()) and not (folder / EXPORT_NOTE).exists():
        raise InputError(
            Message("{folder} holds files that aicprof did not write: give another folder", folder=folder)
        )
    origin = f"aicprof simulated this on its model of the {chip.name}. No chip measured it."
    files = {EXPORT_NOTE: "".join(f"{line}\n" for line in (origin, *source.incomplete)).encode()}
    names = [_file_name(name) for name in profile.launches.name]
    for launch, name in enumerate(names):
        prefix = stamp = ""
        if len(names) > 1:
            earlier_of_name = names[:launch].count(name)
            prefix, stamp = f"{name}/{earlier_of_name}/", f"_{launch:017}"
        files |= {f"{prefix}{table}{stamp}.csv": _csv(rows) for table, rows in _tables(profile, chip, launch)}
        files |= {
            f"{prefix}simulator/{file}": content if isinstance(content, bytes) else _csv(content)
            for file, content in simulator_files(profile, chip, launch)
        }
    write_folder(folder, files)
    return folder


def _file_name(name: str) -> str:
    return re.sub(r"\W", "_", name)[:100] or "kernel"


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    def cell(value: object) -> object:
        if isinstance(value, float):
            return "NA" if np.isnan(value) else f"{value:.6f}"
        if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
            return f"'{value}"
        return value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue().encode()


def _tables(profile: Profile, chip: Chip, launch: int) -> Iterator[tuple[str, list[list[object]]]]:
    """Yields the name and the rows of each table. A row's last cell is empty: msprof ends it with a comma."""
    launches = profile.launches
    cores = profile.counters.take(profile.counters.launch == launch)
    cubes, vectors = np.bincount(cores.kind, minlength=len(CoreKind)).tolist()
    per_block = vectors // cubes if cubes and vectors else 1
    info = {
        "Op Name": launches.name[launch],
        "Op Type": next((kind for kind, unit in UNITS.items() if unit == launches.unit[launch]), "NA"),
        "Task Duration(us)": int(launches.duration_ps[launch]) / PS_PER_US,
        "Block Dim": launches.blocks[launch],
        "Mix Block Dim": launches.blocks[launch] * per_block if cubes and vectors else "NA",
        "Device Id": 0,
        "Pid": "NA",
        "Current Freq": f"{chip.clock_mhz:g}",
        "Rated Freq": f"{chip.clock_mhz:g}",
    }
    yield "OpBasicInfo", [[*info, ""], [*info.values(), ""]]
    block, part = np.divmod(cores.core, np.where(cores.kind == CoreKind.VECTOR, per_block, 1))
    figures = _figures(cores) | _kib_moved(profile, cores, launch)
    for table, columns in _TABLES.items():
        header = columns.split()
        if chip.architecture.shares_cores and table != "Memory":
            header += _SHARED_CORE
        rows: list[list[object]] = [["block_id", "sub_block_id", *header, ""]]
        for row in np.lexsort((part, cores.kind, block)).tolist():
            values = [float(figures[name][row]) if name in figures else np.nan for name in header]
            cells = [
                round(value) if "cycles" in name and value >= 0 else value
                for name, value in zip(header, values, strict=True)
            ]
            rows.append([block[row], f"{CoreKind(cores.kind[row]).name.lower()}{part[row]}", *cells, ""])
        yield table, rows


def _figures(cores: Counters) -> dict[str, Floats]:
    """Returns the counters by msprof's names, with NaN in the rows of the other kind of core."""
    figures = {
        "time(us)": cores.time_us,
        "total_cycles": cores.cycles,
        "vec_bank_cflt_ratio": cores.bank_conflict_cycles / cores.cycles,
        "vec_bankgroup_cflt_ratio": cores.group_conflict_cycles / cores.cycles,
        "vec_total_cflt_ratio": (cores.bank_conflict_cycles + cores.group_conflict_cycles) / cores.cycles,
    }
    for pipe in Pipe:
        stem = "cube" if pipe is Pipe.M else pipe.counter
        figures[f"{stem}_time(us)"] = cores[f"{pipe.counter}_us"]
        figures[f"{stem}_ratio"] = cores[f"{pipe.counter}_cycles"] / cores.cycles
    return {
        f"{kind.prefix}_{name}": np.where(cores.kind == kind, values, np.nan)
        for kind in CoreKind
        for name, values in figures.items()
    }


def _kib_moved(profile: Profile, cores: Counters, launch: int) -> dict[str, Floats]:
    """Returns what each core moved from and to global memory, by msprof's names."""
    if (program := profile.program) is None:
        return {}
    form_bytes = np.array(
        [sum(operand.total_bytes for operand in program.global_operands(form)) for form in program.forms]
    )
    is_copy = profile.labels.kind == Kind.COPY
    copies = profile.events.take((profile.events.launch == launch) & is_copy[profile.events.label])
    lanes = profile.lanes.take(copies.lane)
    kib = form_bytes[program.forms_at(copies.instruction)] / 1024
    columns = {}
    for (kind, pipe), name in _MOVED.items():
        on_pipe = (lanes.kind == kind) & (lanes.pipe == pipe)
        kib_of_core = np.bincount(lanes.core[on_pipe], kib[on_pipe], cores.core.max() + 1)
        columns[name] = np.where(cores.kind == kind, kib_of_core[cores.core], np.nan)
    return columns

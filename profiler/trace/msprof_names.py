"""The names in the files of `msprof op`, which the export writes and the importers read."""

from aicprof.profiler.model.hardware import Pipe

EXPORT_NOTE = "SIMULATED.txt"  # in a folder that we exported
UNITS = {"cube": "AI_CORE", "vector": "AI_VECTOR_CORE", "mix": "MIX_AIC"}
PIPES = {
    "SCALAR": Pipe.S,
    "VECTOR": Pipe.V,
    "CUBE": Pipe.M,
    "MTE1": Pipe.MTE1,
    "MTE2": Pipe.MTE2,
    "MTE3": Pipe.MTE3,
    "FIXP": Pipe.FIX,
    **dict.fromkeys(("SCALARLDST", "FLOWCTRL", "ALL", "EVENT"), Pipe.S),
}
USER_MARK = "USERMARK"

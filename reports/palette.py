"""One colour for each pipe everywhere, from the Okabe-Ito set, which colour-blind readers can tell apart."""

from aicprof.profiler.model.hardware import Pipe

PIPE_COLOURS = {
    Pipe.S: "#7d7d7d",
    Pipe.MTE2: "#0072b2",
    Pipe.MTE1: "#56b4e9",
    Pipe.V: "#009e73",
    Pipe.M: "#d55e00",
    Pipe.FIX: "#cc79a7",
    Pipe.MTE3: "#e69f00",
}
LAUNCH_COLOUR = "#546e7a"
HOST_COLOUR = "#8d7b68"
CONFLICT_COLOUR = "#c2185b"
COMMUNICATION_COLOUR = "#8c6bb1"
MARK_COLOUR = "#6a51a3"
WAIT_COLOUR = "#9aa3af"

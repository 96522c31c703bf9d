"""The simulated gain of the rule `copies`, which is about the whole run and not about one kernel."""

from aicprof.analyzers.checklist.gains import Estimate
from aicprof.analyzers.checklist.trials import SimulatedGain, simulate_trials
from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.rules.rule import WORTHWHILE, Judgement
from aicprof.profiler.edits.streams import CopyOnOwnStream


def estimate_of_copies(kernel: Kernel, judgement: Judgement, duration_us: float) -> Estimate | None:
    """None unless a stream for the copies pays. `kernel` is any of the run."""
    (result,) = simulate_trials([(kernel, CopyOnOwnStream())])
    if not isinstance(result, SimulatedGain) or result.gain_us < WORTHWHILE * duration_us:
        return None
    location = next(iter(result.change.lines), None)
    judgement = judgement._replace(advice=result.change.words, location=location, stake_us=None)
    return Estimate(judgement, result.gain_us, worthwhile=True, best=result)

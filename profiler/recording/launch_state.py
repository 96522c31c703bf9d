"""What the cores of one launch share while it is recorded."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from aicprof.profiler.model.hardware import CoreKind
from aicprof.profiler.model.product import Product
from aicprof.profiler.recording.global_writes import GlobalWrites
from aicprof.profiler.recording.polling import Polling
from aicprof.profiler.recording.recorder import Recorder
from aicprof.profiler.recording.reporting import Reporter
from aicprof.profiler.recording.rewrites import RewriteWatch
from aicprof.profiler.recording.scalar.coherence import Coherence
from aicprof.profiler.recording.scalar.run import ScalarRun
from aicprof.profiler.recording.state.store import StateStore
from aicprof.profiler.recording.turns import Turns


@dataclass
class Launching:
    """A launch in progress.

    A `lenient` launch allows what the chip and the vendor's library allow, as real kernels rely on that:

    - In a mixed kernel, a call for the other kind of core does nothing.
    - In any kernel, a flag or barrier for the other kind of core does nothing.
    - An access past the end of a tensor only warns, unless it writes into another tensor.
    """

    recorder: Recorder
    report: Reporter
    writes: GlobalWrites
    coherence: Coherence
    polling: Polling
    new_store: Callable[[], StateStore]  # for each of its cores
    block_count: int
    mix: tuple[int, int] | None  # the Cube and Vector cores of one block, if the kernel declares them
    turns: Turns
    kind: CoreKind | None  # of all its cores, unless it is mixed; None while that is not yet known
    lenient: bool = False
    unscheduled: bool = False  # whether it is declared as a plain Vector or Cube kernel
    rewrites: RewriteWatch | None = None
    products: Counter[Product] = field(default_factory=Counter)
    # By buffer, then by block and instruction: reads through pointers, while nothing has written that buffer.
    reads_aside: dict[int, dict[tuple[int, int], ScalarRun]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    @property
    def mixed(self) -> bool:
        """Whether a block has both Cube and Vector cores."""
        return self.mix is not None and all(self.mix)

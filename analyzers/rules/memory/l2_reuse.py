"""Is data used again while it is still in L2?"""

from aicprof.analyzers.kernels.groups import Kernel
from aicprof.analyzers.metrics.glossary import COLLECT_INSTRUCTIONS
from aicprof.analyzers.quantities import percent, size
from aicprof.analyzers.rules.rule import Judgement, Proposal, Rule, Status, fix, passed, unknown
from aicprof.profiler.base.messages import Message
from aicprof.profiler.edits.bands import OrderInBands
from aicprof.profiler.edits.tiling import ReadInStrips
from aicprof.profiler.model.hardware import ceil_div
from aicprof.profiler.model.kinds import Kind
from aicprof.profiler.model.traffic import names

_READ_AGAIN = 1.5  # bytes read over distinct bytes
_FEW_HITS = 0.5  # of the reads that could have been hits
_STRIP = 0.5  # of L2


def judge(kernel: Kernel) -> Judgement:
    program, chip = kernel.profile.program, kernel.profile.chip
    if program is None or chip is None:
        return unknown(Message("how often each byte is read"), COLLECT_INSTRUCTIONS)
    read_again = {
        buffer: traffic
        for buffer, traffic in kernel.traffic.items()
        if traffic.read_bytes >= _READ_AGAIN * len(kernel.launches) * traffic.distinct_bytes
        and not traffic.bypasses_l2
    }
    if not read_again:
        return passed(Message("No data is read again through L2."))
    buffer = max(read_again, key=lambda buffer: read_again[buffer].read_bytes)
    most, hits = read_again[buffer], kernel.metrics["l2_hit_ratio"] or 0
    evidence = Message(
        "{name} is read {times:.2g} times over, and {share} of all bytes are found in L2.",
        name=names(program, [buffer]),
        times=most.read_bytes / most.distinct_bytes,
        share=percent(hits),
    )
    total_bytes = sum(traffic.distinct_bytes for traffic in kernel.traffic.values())
    possible_hits = 1 - most.distinct_bytes / most.read_bytes
    if total_bytes <= chip.l2.size_bytes:
        return passed(evidence)
    has_few_hits = hits < _FEW_HITS * possible_hits
    if len(read_again) > 1 and any(form.kind is Kind.CUBE for form in kernel.counts):
        operands = sorted(read_again, key=lambda buffer: -read_again[buffer].read_bytes)[:2]
        trials = tuple(_in_bands(kernel, kept, other) for kept, other in (operands, operands[::-1]))
        if not has_few_hits:
            return Judgement(Status.PASS, evidence, location=most.location, trials=trials)
        advice = Message("Let all cores finish one part of C whose A and B fit in L2, before the next part.")
        return Judgement(Status.WARN, evidence, advice, most.location, trials=trials)
    if not has_few_hits:
        return passed(evidence)
    fewest_strips = ceil_div(total_bytes, int(_STRIP * chip.l2.size_bytes))
    strips = 2 ** (fewest_strips - 1).bit_length()  # rounded up to a power of two
    advice = Message(
        "Cut it into {count} parts of {size}, and make all passes over one part before the next.",
        count=strips,
        size=size(most.distinct_bytes / strips),
    )
    return fix(
        Status.WARN, evidence, advice, most.location, ReadInStrips(buffer, strips, location=most.location)
    )


def _in_bands(kernel: Kernel, kept: int, other: int) -> Proposal:
    assert kernel.profile.program is not None
    name, location = names(kernel.profile.program, [kept]), kernel.traffic[kept].location
    label = Message("bands of {name}", name=name)
    return Proposal(OrderInBands(kept, other, name, location=location), label=label, location=location)


RULE = Rule("l2-reuse", judge, order=90)

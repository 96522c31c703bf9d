"""Simulates a `Program` on a `Chip`. Timing never touches tensor data.

From the inside out:

    costs, banks, issue, unit_flags     what one instruction costs its pipe and the scalar unit
    lines, transfers, requests          the copies to and from global memory, and what each costs
    compiled/                           the inner loop: the pipes of a core, L2 and HBM. Start with block.h
    blocks, memory, cores               what that loop is told, and how it takes turns with SimPy
    signals, deadlock                   waits for other cores, and waits that never end
    launches                            the blocks of a launch, and one launch after the other
    streams                             the host's calls, and where each launch lies in time
    tables, counters, timeline, marks   all of that, written down as a `Profile`

Within a launch, times are cycles from its start. Between launches they are picoseconds.
"""

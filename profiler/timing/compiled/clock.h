// Times are cycles, on a grid of 2^-20. Sums on that grid do not round, so a stretch takes the same time
// wherever it lies, and adding a period many times is the same as multiplying it. `on_grid` in library.py
// puts the figures on it.
#pragma once

constexpr double LAST_EXACT_TIME = 0x1p32;

inline double on_grid(double cycles)
{
    constexpr double DROPS_FINER_BITS = 0x1.8p32;
    return (cycles + DROPS_FINER_BITS) - DROPS_FINER_BITS;
}

inline double later(double one, double other) { return one > other ? one : other; }

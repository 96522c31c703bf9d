// Three visitors of the state of a launch. They save it, compare it with the saved one, and carry it forward.
//
//     fixed        a value that must be the same after a period
//     count        one that may grow by any amount
//     position     a count that must keep its distance from another
//     moving_time  a time that must have moved by the period
//     time         a time that may also stay behind, once it is too old to hold anything up
//
// The clock of a scalar unit comes before the other times of its block. A scalar unit that never waits runs
// further ahead of its pipes in each period, so its times move at a pace of their own.
#pragma once

#include "clock.h"
#include "containers.h"

template <typename Visitor>
struct VisitsTimes {
    void times(Fifo<double>& values)
    {
        Visitor& visitor = *static_cast<Visitor*>(this);
        visitor.fixed(values.size());
        for (int64_t index = 0; index < values.size() && visitor.goes_on(); ++index)
            visitor.time(values[index]);
    }
};

class Saving : public VisitsTimes<Saving> {
public:
    explicit Saving(Fifo<double>& saved) : saved(saved) { saved.clear(); }

    bool goes_on() const { return true; }
    void fixed(double value) { saved.push(value); }
    void count(double value) { saved.push(value); }
    void position(int32_t value, int32_t other) { saved.push(other - value), saved.push(value); }
    void moving_time(double value) { saved.push(value); }
    void time(double value) { saved.push(value); }
    void scalar_clock(double now, int64_t wait_count, double) { saved.push(now), saved.push(wait_count); }

private:
    Fifo<double>& saved;
};

// Finds whether the state is the saved one, a `period` later. That was saved at `saved_at`.
class Comparing : public VisitsTimes<Comparing> {
public:
    Comparing(Fifo<double>& saved, double saved_at, double period)
        : saved(saved), saved_at(saved_at), period(period), scalar_period(period), too_old(saved_at)
    {}

    bool is_alike() const { return goes_on() && taken == saved.size(); }

    bool goes_on() const { return !differs; }
    void fixed(double value) { differs |= value != take(); }
    void count(double) { take(); }
    void position(int32_t value, int32_t other) { fixed(other - value), take(); }
    void moving_time(double value) { differs |= value != take() + period; }

    void time(double value)
    {
        const double earlier = take();
        const bool stays_behind = value == earlier || value == earlier + scalar_period;
        differs |= value != earlier + period && !(stays_behind && value <= too_old);
    }

    void scalar_clock(double now, int64_t wait_count, double most_early_cycles)
    {
        scalar_period = now - take();
        too_old = saved_at - most_early_cycles;
        const bool runs_ahead = wait_count == take() && scalar_period < period && now <= too_old;
        differs |= scalar_period != period && !runs_ahead;
    }

private:
    double take()
    {
        differs |= taken == saved.size();
        return differs ? 0 : saved[taken++];
    }

    Fifo<double>& saved;
    const double saved_at, period;
    double scalar_period, too_old;
    int64_t taken = 0;
    bool differs = false;
};

// Takes a state that is like the saved one so many `periods` further.
class Advancing : public VisitsTimes<Advancing> {
public:
    Advancing(Fifo<double>& saved, int64_t periods) : saved(saved), periods(periods) {}

    bool goes_on() const { return true; }
    void fixed(double) { ++taken; }
    void position(int32_t& value, int32_t) { ++taken, count(value); }
    void moving_time(double& value) { count(value); }
    void time(double& value) { count(value); }
    void scalar_clock(double& now, int64_t& wait_count, double) { count(now), count(wait_count); }

    template <typename Number>
    void count(Number& value)
    {
        const double earlier = saved[taken++];
        if (value != earlier)
            value += static_cast<Number>(periods * (value - earlier));  // it may be infinite
    }

private:
    Fifo<double>& saved;
    const int64_t periods;
    int64_t taken = 0;
};

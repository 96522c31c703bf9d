// One block on one core.
//
// The scalar unit runs the kernel's code. It *issues* each step to the queue of the step's pipe, in program
// order, and goes on without waiting for it. Each pipe runs its own queue in order, side by side with the
// others. A pipe stops at a wait until the flag is set, and at a barrier until its own earlier work is done.
// A wait or a barrier on the scalar unit stops all issue, and so does a full queue.
//
// Every pipe has a clock of its own, in cycles, and runs ahead until it needs something from outside its
// core: a turn at global memory, or the flag of another core. The block tells a `Listener` of those.
#pragma once

#include "clock.h"
#include "containers.h"

constexpr int SCALAR = 0, PIPES = 7;                    // as `Pipe` in model/hardware.py
enum Role : int8_t { WORK, WAIT, SET, BARRIER, MARK };  // as in model/kinds.py
constexpr int32_t NO_CHANNEL = -1;                      // as in lowering/actions.py

// What an action does on its pipe. library.py mirrors this struct, and the next three.
struct Behaviour {
    double cycles, latency;
    int32_t channel;  // the flag within the core that it sets or waits for
    int8_t pipe;
    Role role;
    bool reaches_memory, crosses_cores;
    bool awaits_mmad;  // it is Fixpipe's wait at a unit flag
};

struct CoreFigures {
    double flag_cycles, barrier_cycles, wake_cycles;
    int64_t queue_depth[PIPES];  // 0 where there is no limit
    const Behaviour* behaviours;
    int64_t channel_count;
    const bool* starts_set;  // for each channel: a queue's slot is empty at first
};

struct BlockSteps {
    int64_t count;
    const int64_t* action;
    const double* issue_cycles;
    const double* early_cycles;  // by which a wait may end before its set; null if none may
    double most_early_cycles;
    const bool* is_polled;     // whether another block polls for its write; null if none does
    int64_t last_step[PIPES];  // of each pipe, or -1
    bool issues_eagerly;       // see `last_needed_step`
};

struct BlockTotals {
    double busy_cycles[PIPES];
    double fixpipe_wait_cycles;
    double l2_hit_bytes, hbm_bytes;
};

// The rows of the table in which a block may write down its steps. blocks.py explains them.
enum TimeRow { ISSUED, STARTED, FREED, ENDED };

// How a copy to or from global memory went.
struct Served {
    double free_at, latency;
};

template <typename Listener>
class Block {
public:
    // `times` may be null.
    Block(const CoreFigures& figures, const BlockSteps& steps, double start, BlockTotals& totals,
          double* times, Listener listener)
        : figures(figures),
          steps(steps),
          totals(totals),
          times(times),
          listener(listener),
          flags(zeroed<Fifo<double>>(figures.channel_count)),
          now(start)
    {
        for (Pipe& pipe : pipes) pipe.free_at = pipe.done_at = start;
        for (int64_t channel = 0; channel < figures.channel_count; ++channel)
            if (figures.starts_set[channel]) flags[channel].push(-__builtin_inf());
    }

    ~Block()
    {
        for (int64_t channel = 0; channel < figures.channel_count; ++channel) flags[channel].~Fifo();
        free(flags);
    }

    // Runs until the block has ended, or every pipe waits for something from outside.
    void advance()
    {
        for (bool has_moved = true; has_moved;) {
            has_moved = false;
            for (int pipe = SCALAR + 1; pipe < PIPES; ++pipe)
                while (!pipes[pipe].queue.empty() && run_step(pipe)) has_moved = true;
            has_moved |= issue_up_to(last_needed_step());
        }
        if (next == steps.count && is_drained()) listener.ends(after_all_pipes(0));
    }

    // The answers to `Listener::copies` and `Listener::waits`. Call `advance` after them.
    void end_copy(int pipe, Served served)
    {
        pipes[pipe].is_copying = false;
        pipes[pipe].free_at = served.free_at;
        end_step(pipe, served.latency);
    }

    void end_wait(double arrival)
    {
        now = later(now, arrival);
        scalar = Scalar::ANSWERED;
    }

    // How far it has come: the next step and copy to issue, and the oldest that have not ended.
    struct Progress {
        int64_t step, request, oldest_step, oldest_request;
    };

    Progress progress()
    {
        Progress result = {next, request_count, next, request_count};
        for (Pipe& pipe : pipes) {
            if (pipe.queue.empty() || pipe.queue[0].step > result.oldest_step) continue;
            result.oldest_step = pipe.queue[0].step, result.oldest_request = pipe.queue[0].request;
        }
        return result;
    }

    bool is_copying(int pipe) const { return pipes[pipe].is_copying; }

    // Shows the visitor all that the block's future depends on. states.h has the visitors.
    template <typename Visitor>
    void visit(Visitor& visitor)
    {
        visitor.scalar_clock(now, scalar_wait_count, steps.most_early_cycles);
        visitor.fixed(static_cast<int>(scalar));
        visitor.count(next), visitor.count(request_count), visitor.count(totals.fixpipe_wait_cycles);
        if (scalar != Scalar::ISSUES) visitor.time(pipes[SCALAR].started_at);
        for (int number = 0; number < PIPES && visitor.goes_on(); ++number) {
            Pipe& pipe = pipes[number];
            visitor.count(totals.busy_cycles[number]);
            visitor.fixed(pipe.is_used), visitor.fixed(pipe.is_copying), visitor.fixed(pipe.queue.size());
            visitor.time(pipe.free_at), visitor.time(pipe.done_at), visitor.times(pipe.left_at);
            if (pipe.is_copying) visitor.time(pipe.started_at);
            for (int64_t index = 0; index < pipe.queue.size() && visitor.goes_on(); ++index) {
                Queued& queued = pipe.queue[index];
                visitor.position(queued.step, next), visitor.position(queued.request, request_count);
                visitor.time(queued.issued_at);
            }
        }
        for (int64_t channel = 0; channel < figures.channel_count; ++channel) visitor.times(flags[channel]);
    }

private:
    static constexpr int MOST_ISSUED_AHEAD = 256;

    struct Queued {
        const Behaviour* behaviour;
        double issued_at;
        int32_t step, request;
    };

    struct Pipe {
        Fifo<Queued> queue;     // a step leaves it when it ends
        Fifo<double> left_at;   // if the queue has a limit: when those left whose places are not yet taken
        double free_at;         // when it can take its next step
        double done_at;         // when the results of all its steps so far are there
        double started_at;      // of the step that it runs
        int32_t upcoming = -1;  // its next step that is not issued, once that has been looked for
        bool is_used = false, is_copying = false;
    };

    // What the scalar unit does about step `next`.
    enum class Scalar { ISSUES, RUNS, WAITS_OUTSIDE, ANSWERED };

    // Steps are issued only as they are needed: up to the next one that an idle pipe could run. Their times
    // are the same as if all were issued at once, but the queues stay short, and so a loop's state can
    // repeat.
    int64_t last_needed_step()
    {
        if (steps.issues_eagerly) return steps.count - 1;
        int64_t last = is_drained() ? next : -1;
        for (int pipe = 0; pipe < PIPES; ++pipe) {
            if (!pipes[pipe].queue.empty() || next > steps.last_step[pipe]) continue;
            const int64_t step = upcoming_step(pipe);
            if (step > last && step < steps.count && could_run(behaviour_of(step))) last = step;
        }
        return last;
    }

    // The scalar unit's own work does not count, as only its later steps depend on it.
    int64_t upcoming_step(int pipe)
    {
        int32_t& step = pipes[pipe].upcoming;
        if (step >= next) return step;
        for (step = next; step < steps.count; ++step) {
            const Behaviour& behaviour = behaviour_of(step);
            const bool is_own_work =
                behaviour.pipe == SCALAR && (behaviour.role == WORK || behaviour.role == MARK);
            if (behaviour.pipe == pipe && !is_own_work) break;
        }
        return step;
    }

    bool could_run(const Behaviour& behaviour) const
    {
        if (behaviour.role == WAIT) return behaviour.crosses_cores || is_set(behaviour.channel);
        return behaviour.role != BARRIER || behaviour.pipe != SCALAR;
    }

    // It goes on to the next copy of global memory, so that the pipes get several steps at a time.
    bool issue_up_to(int64_t last)
    {
        const int64_t first = next;
        if (last < first) return false;
        while (next < steps.count && next <= last + MOST_ISSUED_AHEAD) {
            if ((next > last && behaviour_of(next).reaches_memory) || !issue()) break;
        }
        return next > first;
    }

    const Behaviour& behaviour_of(int64_t step) const { return figures.behaviours[steps.action[step]]; }

    bool is_drained() const
    {
        for (const Pipe& pipe : pipes)
            if (!pipe.queue.empty()) return false;
        return true;
    }

    double after_all_pipes(double delay) const
    {
        double time = now;
        for (const Pipe& pipe : pipes)
            if (pipe.is_used) time = later(time, pipe.done_at + delay);
        return time;
    }

    // Issues the next step, and runs it if it is the scalar unit's own. False if that must wait.
    bool issue()
    {
        const Behaviour& behaviour = behaviour_of(next);
        Pipe& pipe = pipes[behaviour.pipe];
        if (scalar == Scalar::ISSUES) {
            const int64_t depth = figures.queue_depth[behaviour.pipe];
            if (depth != 0 && pipe.queue.size() + pipe.left_at.size() == depth) {
                if (pipe.left_at.empty()) return false;
                now = later(now, pipe.left_at.pop());
                ++scalar_wait_count;
            }
            now += steps.issue_cycles[next];
            write(ISSUED, next, now);
            if (behaviour.pipe != SCALAR) {
                pipe.queue.push({&behaviour, now, next++, request_count});
                pipe.is_used = true;
                request_count += behaviour.reaches_memory;
                return true;
            }
            pipe.started_at = now;
            scalar = Scalar::RUNS;
        }
        if (!scalar_may_go_on(behaviour)) return false;
        scalar_wait_count += behaviour.role == WAIT || behaviour.role == BARRIER;
        now += behaviour.cycles;
        announce(next++, behaviour, pipe.started_at, now, now);
        scalar = Scalar::ISSUES;
        return true;
    }

    // Whether the scalar unit's wait or barrier is over. If so, `now` is its end.
    bool scalar_may_go_on(const Behaviour& behaviour)
    {
        if (behaviour.role == WAIT && behaviour.crosses_cores) {
            if (scalar == Scalar::RUNS) {
                scalar = Scalar::WAITS_OUTSIDE;
                listener.waits(next, now);
            }
            return scalar == Scalar::ANSWERED;
        }
        if (behaviour.role == WAIT) {
            if (!is_set(behaviour.channel)) return false;
            now = later(now, flags[behaviour.channel].pop() + figures.wake_cycles);
        } else if (behaviour.role == BARRIER) {
            if (!is_drained()) return false;
            now = after_all_pipes(figures.wake_cycles);
        }
        return true;
    }

    bool is_set(int32_t channel) const { return channel != NO_CHANNEL && !flags[channel].empty(); }

    // Runs the first step in a pipe's queue. False if it cannot end yet. A set takes no time of its own.
    bool run_step(int number)
    {
        Pipe& pipe = pipes[number];
        const Queued& queued = pipe.queue[0];
        const Behaviour& behaviour = *queued.behaviour;
        if (pipe.is_copying || (behaviour.role == WAIT && !is_set(behaviour.channel))) return false;
        pipe.free_at = later(pipe.free_at, queued.issued_at);
        pipe.started_at = later(pipe.done_at, pipe.free_at);
        if (behaviour.reaches_memory) {
            pipe.is_copying = true;
            listener.copies(number, queued.request, behaviour, pipe.free_at);
            return false;
        }
        if (behaviour.role == WAIT) {
            double seen_at = flags[behaviour.channel].pop() + figures.flag_cycles;
            if (steps.early_cycles != nullptr) seen_at -= steps.early_cycles[queued.step];
            pipe.free_at = later(pipe.free_at, seen_at);
        } else if (behaviour.role == BARRIER) {
            pipe.free_at = later(pipe.free_at, pipe.done_at + figures.barrier_cycles);
        } else {
            pipe.free_at += behaviour.cycles;
        }
        end_step(number, behaviour.latency);
        return true;
    }

    void end_step(int number, double latency)
    {
        Pipe& pipe = pipes[number];
        const Queued queued = pipe.queue.pop();
        pipe.done_at = later(pipe.done_at, pipe.free_at + latency);
        if (figures.queue_depth[number] != 0) pipe.left_at.push(pipe.done_at);
        announce(queued.step, *queued.behaviour, pipe.started_at, pipe.free_at, pipe.done_at);
    }

    // Writes down a step that has ended, and tells those that wait for it.
    void announce(int32_t step, const Behaviour& behaviour, double started, double freed, double ended)
    {
        write(STARTED, step, started), write(FREED, step, freed), write(ENDED, step, ended);
        if (behaviour.role == WORK) totals.busy_cycles[behaviour.pipe] += ended - started;
        if (behaviour.awaits_mmad) totals.fixpipe_wait_cycles += ended - started;
        const bool sets = behaviour.role == SET;
        if (sets && behaviour.channel != NO_CHANNEL) flags[behaviour.channel].push(ended);
        if ((sets && behaviour.crosses_cores) || (steps.is_polled != nullptr && steps.is_polled[step]))
            listener.signals(step, ended);
    }

    void write(TimeRow row, int64_t step, double time)
    {
        if (times != nullptr) times[row * steps.count + step] = time;
    }

    const CoreFigures& figures;
    const BlockSteps& steps;
    BlockTotals& totals;
    double* const times;
    Listener listener;
    Fifo<double>* const flags;  // for each channel, the times of the sets that no wait has taken
    Pipe pipes[PIPES];
    double now;  // of the scalar unit
    Scalar scalar = Scalar::ISSUES;
    int32_t next = 0, request_count = 0;
    int64_t scalar_wait_count = 0;  // how often its clock has depended on another pipe
};

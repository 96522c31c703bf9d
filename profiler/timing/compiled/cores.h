// The blocks of a launch that are running, and their turns at global memory.
//
// SimPy starts the blocks, and carries what passes between cores. This runs them from one of SimPy's events
// to the next, and reports what SimPy must hear of.
#pragma once

#include "periods.h"
#include "running.h"

class Cores {
public:
    Cores(GlobalMemory& memory, const CoreFigures& figures, int64_t block_count, bool skips_periods)
        : memory(memory),
          figures(figures),
          block_count(block_count),
          skips_periods(skips_periods),
          running(zeroed<Running*>(block_count)),
          periods(memory, meetings, turns, running, block_count)
    {
        memory.begin_launch();
    }

    ~Cores()
    {
        for (int64_t place = 0; place < block_count; ++place) destroy(running[place]);
        free(running);
    }

    int64_t skipped_count = 0;  // of copies

    void start(int32_t place, const BlockSteps& steps, const BlockRequests& requests, double time,
               BlockTotals& totals)
    {
        periods.forget();
        running[place] = make<Running>(figures, place, steps, requests, time, totals, turns, reports);
        running[place]->block.advance();
    }

    void end_wait(int32_t place, double arrival)
    {
        periods.forget();
        running[place]->block.end_wait(arrival);
        running[place]->block.advance();
    }

    // Serves the turns up to `until`, and stops early for a report. It also pauses now and then, with the
    // number of copies that it has served.
    Report run(double until)
    {
        while (reports.empty() && !turns.empty() && turns.least().time <= until) {
            if (skips_periods && turns.least().arrives) skipped_count += periods.skip(until);
            const Turn turn = turns.pop();
            if (!turn.arrives) {
                wait_for_turns(*running[turn.block], turn.pipe);
                continue;
            }
            arrive(*running[turn.block], turn.pipe);
            if (++served_count % COPIES_TO_A_PAUSE == 0)
                return {Report::PAUSES, 0, served_count + skipped_count, turn.time};
        }
        if (reports.empty()) return {};
        periods.forget();
        const Report report = reports.pop();
        if (report.kind == Report::ENDS) {
            destroy(running[report.block]);
            running[report.block] = nullptr;
        }
        return report;
    }

private:
    static constexpr int64_t COPIES_TO_A_PAUSE = 1 << 17;

    void arrive(Running& own, int pipe)
    {
        Copy& copy = own.copies[pipe];
        const L2Cache::Access found = periods.access(own, copy.request);
        const GlobalMemory::Passage passage =
            memory.serve(copy.start, own.requests.transfer_of(copy.request), found);
        periods.note_arrival(own, copy.request, found, passage);
        own.totals.l2_hit_bytes += passage.l2_hit_bytes, own.totals.hbm_bytes += passage.hbm_bytes;
        copy.alone = passage.served;
        const int64_t line = own.requests.shared_line(copy.request);
        if (line == NOT_SHARED) return end_copy(own, pipe, copy.alone.free_at);
        meetings.arrive(copy.visit, own.place, line);
        wait_for_turns(own, pipe);
    }

    // More cores may come while it waits, and then it waits for their turns too.
    void wait_for_turns(Running& own, int pipe)
    {
        Copy& copy = own.copies[pipe];
        const int64_t met_count = copy.visit.met.size();
        if (copy.turn_count == met_count) {
            meetings.leave(copy.visit);
            return end_copy(own, pipe, met_count > 1 ? copy.turn_at : copy.alone.free_at);
        }
        const double turn_cycles = on_grid(own.requests.transfer_of(copy.request).turn_cycles);
        copy.turn_count = met_count;
        copy.turn_at = later(copy.alone.free_at, copy.start + met_count * turn_cycles);
        turns.push({copy.turn_at, own.place, copy.request, pipe, false});
    }

    void end_copy(Running& own, int pipe, double passed_at)
    {
        const Copy& copy = own.copies[pipe];
        const Served served = {later(passed_at, copy.start + copy.behaviour->cycles),
                               copy.behaviour->latency + copy.alone.latency};
        own.requests.served[copy.request] = served;
        periods.note_end(own, copy.request);
        own.block.end_copy(pipe, served);
        own.block.advance();
    }

    GlobalMemory& memory;
    const CoreFigures& figures;
    const int64_t block_count;
    const bool skips_periods;
    Running** const running;  // by the block's place in the launch
    Heap<Turn> turns;
    Meetings meetings;
    Fifo<Report> reports;
    Periods periods;
    int64_t served_count = 0;
};

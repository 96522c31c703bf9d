// The blocks of a launch that are running, and their turns at global memory.
//
// SimPy starts the blocks, and carries what passes between cores. This runs them from one of SimPy's events
// to the next, and reports what SimPy must hear of.
#pragma once

#include "block.h"
#include "meetings.h"
#include "memory.h"

constexpr int64_t NOT_SHARED = -1;

// A block's copies to and from global memory, in program order. requests.py explains them, and library.py
// mirrors this struct and the next.
struct BlockRequests {
    const Transfer* transfers;
    const int64_t *transfer, *gm_offset, *shared_line;
    Served* served;  // it is filled in
};

struct Report {
    enum Kind : int32_t { NOTHING, PAUSES, SIGNALS, WAITS, ENDS } kind;
    int32_t block;
    int64_t step;
    double time;
};

class Cores {
public:
    Cores(GlobalMemory& memory, const CoreFigures& figures, int64_t block_count)
        : memory(memory), figures(figures), block_count(block_count), running(zeroed<Running*>(block_count))
    {
        memory.begin_launch();
    }

    ~Cores()
    {
        for (int64_t place = 0; place < block_count; ++place) destroy(running[place]);
        free(running);
    }

    void start(int32_t place, const BlockSteps& steps, const BlockRequests& requests, double time,
               BlockTotals& totals)
    {
        running[place] = make<Running>(*this, place, steps, requests, time, totals);
        running[place]->block.advance();
    }

    void end_wait(int32_t place, double arrival)
    {
        running[place]->block.end_wait(arrival);
        running[place]->block.advance();
    }

    // Serves the turns up to `until`, and stops early for a report. It also pauses now and then, with the
    // number of copies that it has served.
    Report run(double until)
    {
        while (reports.empty() && !turns.empty() && turns.least().time <= until) {
            const Turn turn = turns.pop();
            if (turn.arrives) {
                arrive(turn.block, turn.pipe);
                if (++served_count % COPIES_TO_A_PAUSE == 0)
                    return {Report::PAUSES, 0, served_count, turn.time};
            } else {
                wait_for_turns(turn.block, turn.pipe);
            }
        }
        if (reports.empty()) return {};
        const Report report = reports.pop();
        if (report.kind == Report::ENDS) {
            destroy(running[report.block]);
            running[report.block] = nullptr;
        }
        return report;
    }

private:
    static constexpr int64_t COPIES_TO_A_PAUSE = 1 << 17;

    // A copy arrives at memory, or its turns at a shared line may be over. At one time, those that leave go
    // first, then the blocks in their order, and within a block the older instruction.
    struct Turn {
        double time;
        int32_t block, request;
        int32_t pipe;
        bool arrives;

        bool operator<(const Turn& other) const
        {
            if (time != other.time) return time < other.time;
            if (arrives != other.arrives) return other.arrives;
            return block != other.block ? block < other.block : request < other.request;
        }
    };

    // The copy that a pipe is making.
    struct Copy {
        int32_t request;
        const Behaviour* behaviour;
        double start;
        Served alone;        // if it meets no other core
        int64_t turn_count;  // that it has waited for so far
        Visit visit;
    };

    struct Listener {
        Cores& cores;
        int32_t place;

        void copies(int pipe, int32_t request, const Behaviour& behaviour, double time)
        {
            Copy& copy = cores.running[place]->copies[pipe];
            copy.request = request, copy.behaviour = &behaviour, copy.start = time;
            cores.turns.push({time, place, request, pipe, true});
        }
        void signals(int64_t step, double time) { cores.reports.push({Report::SIGNALS, place, step, time}); }
        void waits(int64_t step, double time) { cores.reports.push({Report::WAITS, place, step, time}); }
        void ends(double time) { cores.reports.push({Report::ENDS, place, 0, time}); }
    };

    struct Running {
        Running(Cores& cores, int32_t place, const BlockSteps& steps, const BlockRequests& requests,
                double start, BlockTotals& totals)
            : requests(requests),
              totals(totals),
              block(cores.figures, steps, start, totals, nullptr, {cores, place})
        {}

        const BlockRequests requests;
        BlockTotals& totals;
        Block<Listener> block;
        Copy copies[PIPES] = {};

        const Transfer& transfer(int pipe) const
        {
            return requests.transfers[requests.transfer[copies[pipe].request]];
        }
    };

    void arrive(int32_t place, int pipe)
    {
        Running& own = *running[place];
        Copy& copy = own.copies[pipe];
        const int64_t gm_offset = own.requests.gm_offset[copy.request];
        const int64_t line_start = gm_offset - gm_offset % memory.figures.line_bytes;
        copy.alone = memory.serve(copy.start, own.transfer(pipe), line_start, own.totals);
        const int64_t line = own.requests.shared_line[copy.request];
        if (line == NOT_SHARED) return end_copy(own, pipe, copy.alone.free_at);
        meetings.arrive(copy.visit, place, line);
        copy.turn_count = 0;
        wait_for_turns(place, pipe);
    }

    // More cores may come while it waits, and then it waits for their turns too.
    void wait_for_turns(int32_t place, int pipe)
    {
        Running& own = *running[place];
        Copy& copy = own.copies[pipe];
        const int64_t met_count = copy.visit.met.size();
        const double end = later(copy.alone.free_at, copy.start + met_count * own.transfer(pipe).turn_cycles);
        if (copy.turn_count < met_count) {
            copy.turn_count = met_count;
            turns.push({end, place, copy.request, pipe, false});
        } else {
            meetings.leave(copy.visit);
            end_copy(own, pipe, met_count > 1 ? end : copy.alone.free_at);
        }
    }

    void end_copy(Running& own, int pipe, double passed_at)
    {
        const Copy& copy = own.copies[pipe];
        const Served served = {later(passed_at, copy.start + copy.behaviour->cycles),
                               copy.behaviour->latency + copy.alone.latency};
        own.requests.served[copy.request] = served;
        own.block.end_copy(pipe, served);
        own.block.advance();
    }

    GlobalMemory& memory;
    const CoreFigures& figures;
    const int64_t block_count;
    Running** const running;  // by the block's place in the launch
    Heap<Turn> turns;
    Meetings meetings;
    Fifo<Report> reports;
    int64_t served_count = 0;
};

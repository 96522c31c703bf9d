// A block that is running in a launch, with the copies that its pipes are making.
#pragma once

#include "block.h"
#include "meetings.h"
#include "memory.h"
#include "requests.h"

// What SimPy must hear of. library.py mirrors it.
struct Report {
    enum Kind : int32_t { NOTHING, PAUSES, SIGNALS, WAITS, ENDS } kind;
    int32_t block;
    int64_t step;
    double time;
};

// A copy arrives at memory, or its turns at a shared line may be over. At one time, those that leave go
// first, then the blocks in their order, and within a block the older instruction.
struct Turn {
    double time;
    int32_t block, request, pipe;
    bool arrives;

    bool operator<(const Turn& other) const
    {
        if (time != other.time) return time < other.time;
        if (arrives != other.arrives) return other.arrives;
        return block != other.block ? block < other.block : request < other.request;
    }
};

struct Copy {
    int32_t request;
    const Behaviour* behaviour;
    double start, turn_at;  // the second is the time of its `Turn`
    Served alone;           // if it meets no other core
    int64_t turn_count;     // that it has waited for at a shared line; 0 before it has arrived
    Visit visit;
};

class Running {
public:
    // The blocks of a launch share `turns` and `reports`.
    Running(const CoreFigures& figures, int32_t place, const BlockSteps& steps, const BlockRequests& requests,
            double start, BlockTotals& totals, Heap<Turn>& turns, Fifo<Report>& reports)
        : place(place),
          steps(steps),
          requests(requests),
          totals(totals),
          block(figures, steps, start, totals, nullptr, {place, copies, turns, reports})
    {}

    struct Listener {
        int32_t place;
        Copy* own_copies;
        Heap<Turn>& turns;
        Fifo<Report>& reports;

        void copies(int pipe, int32_t request, const Behaviour& behaviour, double time)
        {
            Copy& copy = own_copies[pipe];
            copy.request = request, copy.behaviour = &behaviour;
            copy.start = copy.turn_at = time, copy.turn_count = 0;
            turns.push({time, place, request, pipe, true});
        }
        void signals(int64_t step, double time) { reports.push({Report::SIGNALS, place, step, time}); }
        void waits(int64_t step, double time) { reports.push({Report::WAITS, place, step, time}); }
        void ends(double time) { reports.push({Report::ENDS, place, 0, time}); }
    };

    const int32_t place;
    const BlockSteps& steps;
    const BlockRequests requests;
    BlockTotals& totals;
    Copy copies[PIPES] = {};
    Block<Listener> block;

    // A block that makes no copy stays as it is, until another core ends its wait.
    bool is_copying() const
    {
        for (int pipe = 0; pipe < PIPES; ++pipe)
            if (block.is_copying(pipe)) return true;
        return false;
    }

    // As `Block::visit`.
    template <typename Visitor>
    void visit(Visitor& visitor)
    {
        visitor.fixed(place);
        block.visit(visitor);
        for (int pipe = 0; pipe < PIPES && visitor.goes_on(); ++pipe) {
            if (!block.is_copying(pipe)) continue;
            Copy& copy = copies[pipe];
            visitor.count(copy.request), visitor.fixed(copy.turn_count);
            visitor.moving_time(copy.start), visitor.moving_time(copy.turn_at);
            if (copy.turn_count == 0) continue;
            visitor.moving_time(copy.alone.free_at), visitor.fixed(copy.alone.latency);
            visitor.fixed(copy.visit.met.size());
            for (int64_t index = 0; index < copy.visit.met.size(); ++index)
                visitor.fixed(copy.visit.met[index]);
        }
    }
};

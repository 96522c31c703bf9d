// What library.py calls.
#include "cores.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

EXPORT GlobalMemory* new_memory(const SharedFigures* figures) { return make<GlobalMemory>(*figures); }
EXPORT void delete_memory(GlobalMemory* memory) { destroy(memory); }
EXPORT int64_t fill_count(GlobalMemory* memory) { return memory->l2.fill_count; }

EXPORT void note_requests(const BlockRequests* requests, bool* is_used_key, uint8_t* is_earlier_line)
{
    requests->note(is_used_key, is_earlier_line);
}

// Lets these copies pass through L2, in no time.
EXPORT void warm(GlobalMemory* memory, const BlockRequests* requests)
{
    for (int64_t request = 0; request < requests->count; ++request) {
        memory->l2.access(requests->transfer_of(request), requests->gm_offset[request]);
    }
}

EXPORT void fill_with_others(GlobalMemory* memory, double dirty_share)
{
    memory->l2.fill_with_others(dirty_share);
}

EXPORT Cores* new_cores(GlobalMemory* memory, const CoreFigures* figures, int64_t block_count,
                        bool skips_periods)
{
    return make<Cores>(*memory, *figures, block_count, skips_periods);
}

EXPORT void delete_cores(Cores* cores) { destroy(cores); }

EXPORT int64_t skipped_copies(Cores* cores) { return cores->skipped_count; }

EXPORT void start_block(Cores* cores, int64_t place, const BlockSteps* steps, const BlockRequests* requests,
                        double time, BlockTotals* totals)
{
    cores->start(place, *steps, *requests, time, *totals);
}

EXPORT void end_wait(Cores* cores, int64_t place, double arrival) { cores->end_wait(place, arrival); }

EXPORT int32_t run_cores(Cores* cores, double until, Report* report)
{
    *report = cores->run(until);
    return report->kind;
}

// Runs one block again by itself, with the answers that it had from outside, and writes down its `times`.
EXPORT void unfold_block(const CoreFigures* figures, const BlockSteps* steps, double start,
                         const Served* served, const double* arrivals, int64_t arrival_count, double* times)
{
    struct Question {
        int pipe;  // the scalar unit for a wait, and any other for a copy
        int32_t request;
    };
    struct Listener {
        Fifo<Question>& questions;
        void copies(int pipe, int32_t request, const Behaviour&, double) { questions.push({pipe, request}); }
        void waits(int64_t, double) { questions.push({SCALAR, 0}); }
        void signals(int64_t, double) {}
        void ends(double) {}
    };
    Fifo<Question> questions;
    BlockTotals totals = {};
    Block<Listener> block(*figures, *steps, start, totals, times, {questions});
    const double* const last_arrival = arrivals + arrival_count;
    for (block.advance(); !questions.empty(); block.advance()) {
        const Question question = questions.pop();
        if (question.pipe != SCALAR)
            block.end_copy(question.pipe, served[question.request]);
        else if (arrivals < last_arrival)  // there is none for a wait that never ended
            block.end_wait(*arrivals++);
    }
}

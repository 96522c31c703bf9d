// Skips the periods of a steady state, with the same result to the last bit.
//
// Now and then, the state of all cores and of memory is saved, at intervals that double. When it comes again,
// only later, the launch will do the same once more, for as long as three things repeat too: the blocks' next
// steps, the lines at which their copies meet, and what those copies find in L2. The first two are compared
// ahead. For the third, the copies of each skipped period do pass through L2, in the order in which they came
// before. So a skip ends by itself at a tail, at an odd trip, and where L2 fills up.
#pragma once

#include "running.h"
#include "states.h"

class Periods {
public:
    // `running` has a block, or null, for each of `block_count` places.
    Periods(GlobalMemory& memory, Meetings& meetings, Heap<Turn>& turns, Running* const* running,
            int64_t block_count)
        : memory(memory),
          meetings(meetings),
          turns(turns),
          running(running),

          strides(zeroed<Stride>(block_count))
    {}

    ~Periods() { free(strides); }

    // To be called when anything passes between cores, as a period has none of that. The interval stays, so
    // that a launch whose cores often wait for each other soon stops saving its state.
    void forget() { is_saved = false, arrival_count = 0; }

    // To be called before each arrival at memory, which is then the least turn. It skips no further than
    // `until`, and returns the number of copies that it has skipped.
    int64_t skip(double until)
    {
        const Turn turn = turns.least();
        if (!found_ahead.empty()) return 0;
        if (is_saved && turn.block == anchor.block && turn.pipe == anchor.pipe && state_repeats(turn.time)) {
            const int64_t skipped = skip_periods(turn.time, until) * arrivals.size();
            if (skipped != 0) interval = FIRST_INTERVAL;
            if (skipped != 0 || !found_ahead.empty()) return forget(), skipped;
        }
        if (++arrival_count > interval) save(turn);
        return 0;
    }

    // What a copy finds in L2. A skip that ended within a period has asked for the first copies already.
    L2Cache::Access access(const Running& own, int32_t request)
    {
        if (!found_ahead.empty()) return found_ahead.pop();
        return memory.l2.access(own.requests.transfer_of(request), own.requests.gm_offset[request]);
    }

    void note_arrival(Running& own, int32_t request, L2Cache::Access found,
                      const GlobalMemory::Passage& passage)
    {
        if (is_saved) arrivals.push({&own, request, found, passage.l2_hit_bytes, passage.hbm_bytes});
    }

    void note_end(Running& own, int32_t request)
    {
        if (is_saved) ends.push({&own, request});
    }

private:
    static constexpr int64_t FIRST_INTERVAL = 32, LONGEST_INTERVAL = 1 << 14;  // of arrivals

    struct Arrival {
        Running* own;
        int32_t request;
        L2Cache::Access found;
        double l2_hit_bytes, hbm_bytes;
    };

    struct End {
        Running* own;
        int32_t request;
    };

    // How many steps and copies a block makes in a period, and up to which they are known to repeat.
    struct Stride {
        int64_t saved_step, saved_request;
        int64_t steps, requests;
        int64_t checked_step, checked_request;
    };

    // How far the copies at shared lines of one buffer move in a period. If all move alike, they meet alike.
    struct BufferStride {
        const Sectors* buffer;
        int64_t bytes;
    };

    void save(const Turn& turn)
    {
        copying.clear();
        int32_t first_place = turn.block, last_place = turn.block;
        for (int64_t index = 0; index < turns.all().size(); ++index) {
            const int32_t place = turns.all()[index].block;
            first_place = place < first_place ? place : first_place;
            last_place = place > last_place ? place : last_place;
        }
        for (int64_t place = first_place; place <= last_place; ++place) {
            if (running[place] == nullptr || !running[place]->is_copying()) continue;
            copying.push(running[place]);
            const auto progress = running[place]->block.progress();
            strides[place].saved_step = progress.step, strides[place].saved_request = progress.request;
        }
        Saving saving(saved);
        visit(saving);
        is_saved = true, anchor = turn;
        arrivals.clear(), ends.clear();
        // A state with long queues is saved less often, so that this stays a small part of the work.
        interval = interval < LONGEST_INTERVAL ? 2 * interval : interval;
        arrival_count = -saved.size() / 16;
    }

    template <typename Visitor>
    void visit(Visitor& visitor)
    {
        memory.visit(visitor);
        for (int64_t index = 0; index < copying.size() && visitor.goes_on(); ++index)
            copying[index]->visit(visitor);
    }

    bool state_repeats(double now)
    {
        Comparing comparing(saved, anchor.time, now - anchor.time);
        visit(comparing);
        return now > anchor.time && comparing.is_alike();
    }

    // Returns how many periods it has skipped.
    int64_t skip_periods(double now, double until)
    {
        const double period = now - anchor.time,
                     last_time = until < LAST_EXACT_TIME ? until : LAST_EXACT_TIME;
        buffer_strides.clear();
        for (int64_t index = 0; index < copying.size(); ++index) {
            const auto progress = copying[index]->block.progress();
            Stride& stride = strides[copying[index]->place];
            stride.steps = progress.step - stride.saved_step;
            stride.requests = progress.request - stride.saved_request;
            stride.checked_step = progress.oldest_step, stride.checked_request = progress.oldest_request;
        }
        // A block looks ahead for the next step of an idle pipe. So one more period must repeat than is
        // skipped.
        int64_t periods = 0;
        while (now + (periods + 1) * period < last_time && code_repeats(periods + 2) &&
               l2_repeats(periods + 1))
            write_down(++periods, period);
        if (periods != 0) advance(periods, period);
        return periods;
    }

    // Whether the steps and copies that the blocks issue in so many more periods are like those before them.
    bool code_repeats(int64_t periods)
    {
        for (int64_t index = 0; index < copying.size(); ++index) {
            const Running& own = *copying[index];
            Stride& stride = strides[own.place];
            const int64_t last_step = stride.saved_step + (periods + 1) * stride.steps;
            const int64_t last_request = stride.saved_request + (periods + 1) * stride.requests;
            if (own.steps.is_polled != nullptr || last_step > own.steps.count) return false;
            if (!steps_repeat(own.steps, stride.checked_step, last_step, stride.steps)) return false;
            for (; stride.checked_request < last_request; ++stride.checked_request)
                if (!copy_repeats(own.requests, stride.checked_request, stride.requests)) return false;
            stride.checked_step = last_step;
        }
        return true;
    }

    static bool steps_repeat(const BlockSteps& steps, int64_t first, int64_t after, int64_t distance)
    {
        auto repeats = [&](const auto* column) {
            const size_t size = (after - first) * sizeof *column;
            return column == nullptr ||
                   __builtin_memcmp(column + first, column + first - distance, size) == 0;
        };
        return repeats(steps.action) && repeats(steps.issue_cycles) && repeats(steps.early_cycles);
    }

    bool copy_repeats(const BlockRequests& requests, int64_t request, int64_t distance)
    {
        const int64_t earlier = request - distance;
        const bool is_shared = requests.shared_line(request) != NOT_SHARED;
        if (requests.key(request) != requests.key(earlier)) return false;
        if (is_shared != (requests.shared_line(earlier) != NOT_SHARED)) return false;
        if (!is_shared) return true;
        const BufferStride own = {requests.transfer_of(request).sectors,
                                  requests.gm_offset[request] - requests.gm_offset[earlier]};
        for (int64_t index = 0; index < buffer_strides.size(); ++index)
            if (buffer_strides[index].buffer == own.buffer) return buffer_strides[index].bytes == own.bytes;
        buffer_strides.push(own);
        return true;
    }

    // Takes the copies of one more period through L2, up to the first that finds something else than before.
    bool l2_repeats(int64_t period_number)
    {
        for (int64_t index = 0; index < arrivals.size(); ++index) {
            const Arrival& arrival = arrivals[index];
            const BlockRequests& requests = arrival.own->requests;
            const int64_t request = arrival.request + period_number * strides[arrival.own->place].requests;
            const L2Cache::Access found =
                memory.l2.access(requests.transfer_of(request), requests.gm_offset[request]);
            if (found == arrival.found) continue;
            for (int64_t earlier = 0; earlier < index; ++earlier) found_ahead.push(arrivals[earlier].found);
            found_ahead.push(found);
            return false;
        }
        return true;
    }

    // Adds the copies of a skipped period to what is kept of each block.
    void write_down(int64_t period_number, double period)
    {
        for (int64_t index = 0; index < arrivals.size(); ++index) {
            const Arrival& arrival = arrivals[index];
            arrival.own->totals.l2_hit_bytes += arrival.l2_hit_bytes;
            arrival.own->totals.hbm_bytes += arrival.hbm_bytes;
        }
        for (int64_t index = 0; index < ends.size(); ++index) {
            const auto [own, request] = ends[index];
            Served* served = own->requests.served + request;
            served[period_number * strides[own->place].requests] = {served->free_at + period_number * period,
                                                                    served->latency};
        }
    }

    void advance(int64_t periods, double period)
    {
        Advancing advancing(saved, periods);
        visit(advancing);
        for (int64_t index = 0; index < turns.all().size(); ++index) {
            Turn& turn = turns.all()[index];
            Running& own = *running[turn.block];
            turn.time += periods * period, turn.request = own.copies[turn.pipe].request;
            if (!turn.arrives)
                meetings.move(own.copies[turn.pipe].visit, own.requests.shared_line(turn.request));
        }
    }

    GlobalMemory& memory;
    Meetings& meetings;
    Heap<Turn>& turns;
    Running* const* const running;

    int64_t arrival_count = 0, interval = FIRST_INTERVAL;
    bool is_saved = false;
    Turn anchor = {};  // the arrival before which the state was saved
    Fifo<Running*> copying;
    Fifo<double> saved;
    Fifo<Arrival> arrivals;  // since then
    Fifo<End> ends;
    Stride* const strides;  // by place
    Fifo<BufferStride> buffer_strides;
    Fifo<L2Cache::Access> found_ahead;
};

// Global memory as a copy meets it: the core's own link, then the L2 and the HBM that all cores share.
//
// A copy reserves each shared part for as long as its bytes take at full speed, after the copies that
// asked before it, and ends when the slowest part is done. That shares the bandwidth much as working out
// every flow's rate would, at a tenth of the cost.
#pragma once

#include "block.h"
#include "l2.h"

// library.py mirrors it.
struct SharedFigures {
    int64_t l2_bytes, sector_bytes;
    double l2_bytes_per_cycle, hbm_bytes_per_cycle, miss_latency, write_wait, read_wait, turnaround;
};

class GlobalMemory {
public:
    explicit GlobalMemory(const SharedFigures& figures)
        : figures(figures), l2(figures.l2_bytes, figures.sector_bytes)
    {}

    const SharedFigures figures;
    L2Cache l2;

    // Time starts from 0 again, and L2 keeps what it holds.
    void begin_launch() { l2_free_at = hbm_free_at = hbm_reads_until = bypassing_reads_until = 0; }

    // `served` is when a copy's last byte has passed, and the latency that a miss adds to it.
    struct Passage {
        Served served;
        double l2_hit_bytes, hbm_bytes;
    };

    // Copies must come in the order of their times, each with what it has found in L2.
    Passage serve(double now, const Transfer& transfer, L2Cache::Access found)
    {
        auto [miss_share, evicted_bytes] = found;
        const double l2_hit_bytes = transfer.size_bytes * (1 - miss_share);
        // A write takes its sector without fetching it, unless it is atomic.
        if (!transfer.reads && !transfer.bypasses_l2) miss_share = 0;

        // The core's own link, and L2.
        const double link_cycles =
            on_grid(transfer.hit_cycles + miss_share * (transfer.miss_cycles - transfer.hit_cycles));
        l2_free_at = later(l2_free_at, now) + on_grid(transfer.fetched_bytes / figures.l2_bytes_per_cycle);
        double done = later(l2_free_at, now + link_cycles);

        // HBM.
        const double missed_bytes = miss_share * transfer.missed_bytes;
        const double read_bytes = transfer.reads ? missed_bytes : 0;
        const double written_bytes = transfer.reads ? evicted_bytes : missed_bytes + evicted_bytes;
        const bool uses_hbm = read_bytes != 0 || written_bytes != 0;
        if (uses_hbm) {
            reserve_hbm(now, read_bytes, written_bytes, miss_share * transfer.least_hbm_cycles);
            if (read_bytes != 0 && transfer.bypasses_l2) bypassing_reads_until = hbm_free_at;
        }
        if (uses_hbm) {
            done = later(done, hbm_free_at);
        } else if (transfer.reads) {
            done = later(done, behind_hbm(now, figures.read_wait));
        } else {  // L2 takes this write, but reads that bypass it hold the way there until HBM answers
            done = later(later(done, bypassing_reads_until), behind_hbm(now, figures.write_wait));
        }
        return {{done, miss_share != 0 ? figures.miss_latency : 0}, l2_hit_bytes, read_bytes + written_bytes};
    }

    // As `Block::visit`, but without the content of L2.
    template <typename Visitor>
    void visit(Visitor& visitor)
    {
        visitor.time(l2_free_at), visitor.time(hbm_free_at);
        visitor.time(hbm_reads_until), visitor.time(bypassing_reads_until);
    }

private:
    // When a wait for this share of the queue at HBM ends.
    double behind_hbm(double now, double share) const
    {
        return now + on_grid(share * later(0, hbm_free_at - now));
    }

    void reserve_hbm(double now, double read_bytes, double written_bytes, double least_cycles)
    {
        // Among reads, the bus must turn round for a write.
        if (read_bytes != 0 || now < hbm_reads_until) written_bytes *= 1 + figures.turnaround;
        const double cycles = (read_bytes + written_bytes) / figures.hbm_bytes_per_cycle;
        hbm_free_at = later(hbm_free_at, now) + on_grid(later(cycles, least_cycles));
        if (read_bytes != 0) hbm_reads_until = hbm_free_at + figures.miss_latency;
    }

    double l2_free_at = 0, hbm_free_at = 0, hbm_reads_until = 0, bypassing_reads_until = 0;
};

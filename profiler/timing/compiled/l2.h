// The L2 cache: which bytes of global memory it holds, and which of those are dirty.
//
// It holds sectors of a line's full size. They leave in the order in which they came, a copy's worth at a
// time, but one that was used since its last turn goes round again. That is near to "least recently used".
// A write stays in it, and reaches HBM only when its sector is evicted.
#pragma once

#include "containers.h"

// 64 sectors in a row, with a bit for each.
struct Sectors {
    uint64_t present, dirty, used;
};

// All that is the same for the copies of one shape that start at the same place within a line. transfers.py
// explains it, and library.py mirrors it.
struct Transfer {
    double size_bytes, fetched_bytes, missed_bytes, hit_cycles, miss_cycles, least_hbm_cycles, turn_cycles;
    Sectors* sectors;  // all those of its buffer
    int64_t sector_count;
    int64_t in_line;           // the byte of its first line at which it starts
    const int64_t (*runs)[2];  // the first sector of each run, from the start of that line, and its length
    int64_t run_count;
    bool reads, writes, bypasses_l2;
};

class L2Cache {
public:
    struct Access {
        double miss_share;
        int64_t evicted_bytes;  // the dirty ones that made room

        bool operator==(const Access&) const = default;
    };

    L2Cache(int64_t size_bytes, int64_t sector_bytes)
        : sector_bytes(sector_bytes), free_sectors(size_bytes / sector_bytes)
    {}

    int64_t fill_count = 0;  // of the accesses that brought something in

    // Fills an empty L2 with sectors that no copy will ask for.
    void fill_with_others(double dirty_share)
    {
        others = free_sectors, free_sectors = 0;
        dirty_bytes_of_other = static_cast<int64_t>(sector_bytes * dirty_share);
    }

    Access access(const Transfer& transfer, int64_t gm_offset)
    {
        const int64_t base = (gm_offset - transfer.in_line) / sector_bytes;
        int64_t sector_count = 0, miss_count = 0;
        for (int64_t run = 0; run < transfer.run_count; ++run) {
            const int64_t first = within(transfer, base + transfer.runs[run][0]);
            const int64_t after = within(transfer, base + transfer.runs[run][0] + transfer.runs[run][1]);
            sector_count += after - first;
            miss_count += touch(transfer, first, after);
        }
        if (miss_count == 0) return {0, 0};
        const double miss_share = static_cast<double>(miss_count) / sector_count;
        if (transfer.bypasses_l2) return {miss_share, 0};
        fills[fills.size() - 1].ends_copy = true;
        free_sectors -= miss_count;
        ++fill_count;
        return {miss_share, evict()};
    }

private:
    // Sectors that came in together.
    struct Fill {
        Sectors* among;
        uint64_t bits;
        bool ends_copy;
    };

    static int64_t within(const Transfer& transfer, int64_t sector)
    {
        return sector < 0 ? 0 : sector < transfer.sector_count ? sector : transfer.sector_count;
    }

    // Reads or writes a run of sectors, and returns how many of them were absent.
    int64_t touch(const Transfer& transfer, uint64_t first, uint64_t after)
    {
        int64_t miss_count = 0;
        for (uint64_t count; first < after; first += count) {
            const uint64_t room = 64 - first % 64;
            count = after - first < room ? after - first : room;
            Sectors& sectors = transfer.sectors[first / 64];
            const uint64_t bits = ~uint64_t{0} >> (64 - count) << first % 64,
                           absent = bits & ~sectors.present;
            if (absent != 0) {
                miss_count += absent == bits ? count : __builtin_popcountll(absent);
                if (!transfer.bypasses_l2) {
                    sectors.present |= absent;
                    fills.push({&sectors, absent, false});
                }
            }
            sectors.used |= bits & sectors.present;
            if (transfer.writes) sectors.dirty |= bits & sectors.present;
        }
        return miss_count;
    }

    // Evicts the oldest copies until the rest fit, and returns the dirty bytes among them.
    int64_t evict()
    {
        const int64_t of_others = free_sectors >= 0 ? 0 : -free_sectors < others ? -free_sectors : others;
        others -= of_others, free_sectors += of_others;
        int64_t dirty_sectors = 0;
        for (bool ends_copy = true; free_sectors < 0 || !ends_copy;) {
            const Fill fill = fills.pop();
            Sectors& sectors = *fill.among;
            const uint64_t staying = fill.bits & sectors.used, leaving = fill.bits & ~staying;
            if (staying != 0) fills.push({&sectors, staying, true});
            dirty_sectors += __builtin_popcountll(sectors.dirty & leaving);
            free_sectors += __builtin_popcountll(leaving);
            sectors.present &= ~leaving, sectors.dirty &= ~leaving, sectors.used &= ~staying;
            ends_copy = fill.ends_copy;
        }
        return dirty_sectors * sector_bytes + of_others * dirty_bytes_of_other;
    }

    const int64_t sector_bytes;
    int64_t free_sectors;
    int64_t others = 0, dirty_bytes_of_other = 0;  // sectors that are older than all fills
    Fifo<Fill> fills;                              // the oldest first
};

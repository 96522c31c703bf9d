// Cores that are at one line of global memory at the same time are served in turn.
//
// The turns go round, so each of them waits for all, and they stay in step. A copy's first line stands for
// the whole copy, as cores that meet there also meet at its other lines.
#pragma once

#include "containers.h"

// A pipe of a block at a line.
struct Visit {
    int64_t line;
    int32_t block;
    Fifo<int32_t> met;  // the blocks that it has met there, with its own
    Visit* next;

    void meet(int32_t other)
    {
        for (int64_t index = 0; index < met.size(); ++index)
            if (met[index] == other) return;
        met.push(other);
    }
};

// The visits that go on now, in a hash table by their line.
class Meetings {
public:
    void arrive(Visit& visit, int32_t block, int64_t line)
    {
        visit.line = line, visit.block = block;
        visit.met.clear();
        visit.meet(block);
        for (Visit* other = chain(line); other != nullptr; other = other->next)
            if (other->line == line) visit.meet(other->block), other->meet(block);
        put(visit);
    }

    // Takes a visit to another line, where it meets no one new.
    void move(Visit& visit, int64_t line)
    {
        leave(visit);
        visit.line = line;
        put(visit);
    }

    void leave(Visit& visit)
    {
        Visit** link = &chain(visit.line);
        while (*link != &visit) link = &(*link)->next;
        *link = visit.next;
    }

private:
    static constexpr int HASH_BITS = 9;
    static constexpr uint64_t GOLDEN_RATIO = 0x9e3779b97f4a7c15;  // spreads lines that are a power of 2 apart

    void put(Visit& visit)
    {
        visit.next = chain(visit.line);
        chain(visit.line) = &visit;
    }

    Visit*& chain(int64_t line) { return chains[line * GOLDEN_RATIO >> (64 - HASH_BITS)]; }

    Visit* chains[1 << HASH_BITS] = {};
};

// The table of remembered calls, and the journal of what they have recorded since the engine last looked.
// One block runs at a time, so the threads share both. process/recall/native.py has the twins of the structs.
#include "recall.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "messages.h"

namespace aicprof {

constexpr int64_t JOURNAL_ROWS = 1 << 14;

struct WorkBefore {
    int64_t instruction, work;
};
struct GlobalWrite {
    int64_t buffer, instruction, form, offset, mark;
};
struct Journal {
    int64_t latest;              // the number of the last transition, or 0
    int64_t declined, actsDone;  // one that the engine must finish, and how many of its acts are done
    int64_t instructionCount, workCount, writeCount, noteCount;
    int64_t forms[JOURNAL_ROWS], offsets[JOURNAL_ROWS];
    WorkBefore work[JOURNAL_ROWS];
    GlobalWrite writes[JOURNAL_ROWS];
    int64_t notes[JOURNAL_ROWS];  // the transitions that have hazards or products
};

extern "C" {
Journal aicprof_journal;
// Each does nothing, and gives false, if the engine has no plans for this transition on the running core.
bool (*aicprof_end_scalar_run)(int64_t transition);
bool (*aicprof_act)(int64_t transition, int64_t act, int64_t instruction, int64_t offset);
}

__thread RecallingCore* recallingCore;

namespace {

constexpr int64_t BLOCK_BYTES = 32, WATCHED_ENTRIES = 256;
constexpr uint8_t READS_MATTER = 1, WRITES_MATTER = 2, ALL_BITS_WRITTEN = 0xFF;

struct Cell {
    int64_t index, value;
};
struct Span {
    int64_t start, size;
};

// What one instruction does to memory.
enum class ActKind : int64_t { nothing, byEngine, skip, move };
struct ActFields {
    ActKind kind;
    int64_t instruction;  // within its call
    // Its global operand, if `buffer` is not below 0. `shift` turns the call's address into its offset.
    int64_t buffer, shift, reads, writes, rows, rowBytes, stride;
    uint8_t *data, *bits;             // of that buffer
    int64_t localStart, localStride;  // of a move
    int64_t mark, probe;              // of a skip
};
struct Act : ActFields {
    std::vector<Span> spans;  // of a skip
};

struct TransitionFields {
    int64_t number, reply, given[4], hasNote;
    int64_t hasAddress;
    uint64_t lowest, highest;
    int64_t isAligned;
};
struct Transition : TransitionFields {
    std::vector<Cell> found, left;
    std::vector<int64_t> forms;
    std::vector<WorkBefore> work;
    std::vector<Act> acts;

    bool fits(const int32_t* cells, uint64_t address) const
    {
        if (hasAddress &&
            (address < lowest || address > highest || (address % BLOCK_BYTES == 0) != isAligned))
            return false;
        return std::all_of(found.begin(), found.end(),
                           [&](Cell cell) { return cells[cell.index] == cell.value; });
    }
};

struct KnownMessage {
    std::string bytes;
    std::vector<Transition> transitions;
    size_t last = 0;                    // a loop meets them in turn
    KnownMessage* successor = nullptr;  // the message that came after it last time

    const Transition* find(const int32_t* cells, uint64_t address)
    {
        for (size_t tried = 0; tried < transitions.size(); ++tried) {
            if (transitions[last].fits(cells, address)) return &transitions[last];
            if (++last == transitions.size()) last = 0;
        }
        return nullptr;
    }
};
std::unordered_map<std::string_view, std::unique_ptr<KnownMessage>> knownMessages;
KnownMessage* latestKnown;

// In a loop, a message mostly follows the same one as before, and comparing is quicker than hashing.
KnownMessage* look_up(std::string_view message)
{
    KnownMessage* const before = latestKnown;
    if (before != nullptr && before->successor != nullptr && before->successor->bytes == message)
        return latestKnown = before->successor;
    const auto known = knownMessages.find(message);
    latestKnown = known != knownMessages.end() ? known->second.get() : nullptr;
    if (before != nullptr) before->successor = latestKnown;
    return latestKnown;
}

// As `WrittenBuffer` of recording/rewrites.py, by the buffer.
struct WrittenBuffer {
    uint8_t *touched, *firstValues;
};
std::unordered_map<int64_t, WrittenBuffer> writtenBuffers;

// Reads what process/recall/native.py has packed: structs of words, and lists of those after their lengths.
class Unpacker {
public:
    explicit Unpacker(const int64_t* words) : next_(words) {}
    template <typename Words>
    Words one()
    {
        Words words;
        std::memcpy(&words, next_, sizeof words);
        next_ += sizeof words / sizeof *next_;
        return words;
    }
    template <typename Words>
    std::vector<Words> list()
    {
        std::vector<Words> all(one<int64_t>());
        for (Words& words : all) words = one<Words>();
        return all;
    }

private:
    const int64_t* next_;
};

struct Rows {
    uint8_t* start;
    int64_t stride;
    uint8_t* operator[](int64_t row) const { return start + row * stride; }
};

void copy_rows(const Act& act, Rows to, Rows from)
{
    for (int64_t row = 0; row < act.rows; ++row) std::memcpy(to[row], from[row], act.rowBytes);
}

bool are_written(const Act& act, Rows bits)
{
    for (int64_t row = 0; row < act.rows; ++row) {
        const uint8_t* first = bits[row];
        if (*first != ALL_BITS_WRITTEN || std::memcmp(first, first + 1, act.rowBytes - 1) != 0) return false;
    }
    return true;
}

// False unless the write is alone, as recording/rewrites.py means that.
bool note_for_rewrites(const Act& act, int64_t offset, Rows values)
{
    const auto written = writtenBuffers.find(act.buffer);
    if (written == writtenBuffers.end()) return false;
    const int64_t end = offset + (act.rows - 1) * act.stride + act.rowBytes;
    const int64_t first = offset / BLOCK_BYTES, blocks = (end - 1) / BLOCK_BYTES + 1 - first;
    uint8_t* touched = written->second.touched + first;
    if (std::memchr(touched, 1, blocks) != nullptr) return false;
    std::memset(touched, 1, blocks);
    copy_rows(act, {written->second.firstValues + offset, act.stride}, values);
    return true;
}

// False if it has done nothing, as the source has unwritten bits or the write may be a rewrite.
bool move_rows(const Act& act, const RecallingCore& core, int64_t offset)
{
    Rows from = {act.data + offset, act.stride}, fromBits = {act.bits + offset, act.stride};
    Rows to = {core.ub + act.localStart, act.localStride},
         toBits = {core.ubBits + act.localStart, act.localStride};
    if (act.writes) std::swap(from, to), std::swap(fromBits, toBits);
    if (!are_written(act, fromBits) || (act.writes && !note_for_rewrites(act, offset, from))) return false;
    copy_rows(act, to, from);
    if (are_written(act, toBits)) return true;  // its pages may be shared, as in bindings/written_pages.py
    for (int64_t row = 0; row < act.rows; ++row) std::memset(toBits[row], ALL_BITS_WRITTEN, act.rowBytes);
    return true;
}

// False if it has done nothing, as the act is one for the engine.
bool act_alone(const Act& act, const RecallingCore& core, int64_t instruction, int64_t form, int64_t offset)
{
    const uint8_t matters = (act.reads ? READS_MATTER : 0) | (act.writes ? WRITES_MATTER : 0);
    if (act.kind == ActKind::byEngine || (matters && core.watched[act.buffer % WATCHED_ENTRIES] & matters))
        return false;
    uint8_t mark = 0;
    if (act.kind == ActKind::skip) {
        mark = act.mark != 0 ? act.mark : core.marks[act.probe];
        if (mark == 0) return false;
        for (Span span : act.spans) std::memset(core.marks + span.start, mark, span.size);
    }
    if (act.kind == ActKind::move && !move_rows(act, core, offset)) return false;
    Journal& journal = aicprof_journal;
    if (act.writes) journal.writes[journal.writeCount++] = {act.buffer, instruction, form, offset, mark};
    return true;
}

bool has_room_for(const Transition& transition, const RecallingCore& core)
{
    const Journal& journal = aicprof_journal;
    const int64_t instructions = journal.instructionCount + core.hasScalarRun + transition.forms.size();
    const int64_t work = journal.workCount + transition.work.size();
    return instructions <= std::min(core.room, JOURNAL_ROWS) && work <= JOURNAL_ROWS &&
           journal.noteCount < JOURNAL_ROWS;
}

bool decline(const Transition& transition, int64_t actsDone)
{
    aicprof_journal.declined = transition.number, aicprof_journal.actsDone = actsDone;
    return false;
}

// `first` is the number of its first instruction in the block. The work that leads to it goes before `led`.
void record(const Transition& transition, const RecallingCore& core, int64_t led, int64_t first,
            uint64_t address)
{
    Journal& journal = aicprof_journal;
    const int64_t firstRow = journal.instructionCount;
    for (int64_t form : transition.forms) {
        journal.forms[journal.instructionCount] = form;
        journal.offsets[journal.instructionCount++] = 0;
    }
    for (const Act& act : transition.acts) {
        if (act.buffer >= 0) journal.offsets[firstRow + act.instruction] = address + act.shift;
    }
    for (WorkBefore work : transition.work)
        journal.work[journal.workCount++] = {work.instruction == 0 ? led : first + work.instruction,
                                             work.work};
    if (transition.hasNote) journal.notes[journal.noteCount++] = transition.number;
    for (Cell cell : transition.left) core.cells[cell.index] = cell.value;
    std::memcpy(aicprof_reply, transition.given, sizeof aicprof_reply);
    journal.latest = transition.number;
}

}  // namespace

bool recall(std::string_view message, uint64_t beside, int64_t& reply)
{
    const RecallingCore* core = recallingCore;
    if (core == nullptr) return false;
    KnownMessage* const known = look_up(message);
    const Transition* transition = known != nullptr ? known->find(core->cells, beside) : nullptr;
    if (transition == nullptr) return false;
    if (!has_room_for(*transition, *core)) return decline(*transition, 0);
    const int64_t led = core->recorded + aicprof_journal.instructionCount;
    if (core->hasScalarRun && !transition->forms.empty() && !aicprof_end_scalar_run(transition->number))
        return decline(*transition, 0);
    const int64_t first = core->recorded + aicprof_journal.instructionCount;
    for (size_t index = 0; index < transition->acts.size(); ++index) {
        const Act& act = transition->acts[index];
        const int64_t instruction = first + act.instruction,
                      offset = act.buffer >= 0 ? beside + act.shift : 0;
        if (!act_alone(act, *core, instruction, transition->forms[act.instruction], offset) &&
            !aicprof_act(transition->number, index, instruction, offset))
            return decline(*transition, index);
    }
    record(*transition, *core, led, first, beside);
    reply = transition->reply;
    return true;
}

// Adds a transition for the call that the engine is answering.
extern "C" void aicprof_remember(const int64_t* words)
{
    Unpacker packed(words);
    Transition transition = {packed.one<TransitionFields>(), packed.list<Cell>(),       packed.list<Cell>(),
                             packed.list<int64_t>(),         packed.list<WorkBefore>(), {}};
    transition.acts.resize(packed.one<int64_t>());
    for (Act& act : transition.acts) act = {packed.one<ActFields>(), packed.list<Span>()};
    auto known = knownMessages.find(message_being_answered());
    if (known == knownMessages.end()) {
        auto added = std::make_unique<KnownMessage>();
        const std::string_view bytes = added->bytes = message_being_answered();
        known = knownMessages.emplace(bytes, std::move(added)).first;
    }
    known->second->transitions.push_back(std::move(transition));
}

extern "C" void aicprof_forget_calls() { knownMessages.clear(), latestKnown = nullptr; }

extern "C" void aicprof_watch_rewrites(int64_t buffer, uint8_t* touched, uint8_t* firstValues)
{
    writtenBuffers[buffer] = {touched, firstValues};
}

// As a launch ends.
extern "C" void aicprof_forget_rewrites() { writtenBuffers.clear(); }

}  // namespace aicprof

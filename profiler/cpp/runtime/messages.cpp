// Puts the message of each call together, and sends it.
// A message is kept as tokens, which are quick to write and to compare. Only the engine gets it as JSON.
#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <utility>

#include "../include/aicprof/marks.h"
#include "messages.h"
#include "recall.h"

extern "C" {
int64_t (*aicprof_engine)(const char* message, uint64_t beside);
int64_t aicprof_reply[4];
int32_t aicprof_reply_origin;
int64_t aicprof_calls_answered;  // by the engine, which is what recording costs
}

namespace aicprof {

__thread bool isLate;
__thread const void* blockFrame;
uintptr_t programFrame;

namespace {

// A token is its kind and a word. A literal lasts, so its address stands for it.
enum class Token : uint8_t {
    begin,      // of a list, with the literal that is its kind
    beginBare,  // of a list that has no kind
    end,        // of a list
    word,       // a literal, with no quotes
    number,     // at least 0
    negative,   // its magnitude
    text,       // its length; its bytes follow
    names,      // the literal that lists an enum's values; a `number` follows
};
constexpr size_t TOKEN_BYTES = 1 + sizeof(uint64_t);

// The message that is being written lies from `start` to `size`. Those before it wait until it has been sent.
struct Outbox {
    char* bytes;
    size_t start, size, capacity;
    size_t answeredStart;  // of the one that the engine is answering, which ends at `start`
    uint64_t beside;

    std::string_view message() const { return {bytes + start, size - start}; }
    void add(Token kind, uint64_t word)
    {
        char* token = extended(TOKEN_BYTES);
        *token = static_cast<char>(kind);
        std::memcpy(token + 1, &word, sizeof word);
    }
    void add_literal(Token kind, const char* literal) { add(kind, reinterpret_cast<uintptr_t>(literal)); }
    char* extended(size_t count)
    {
        if (size + count > capacity) grow(2 * (size + count));
        return bytes + std::exchange(size, size + count);
    }
    [[gnu::noinline]] void grow(size_t wanted)
    {
        // A static object's destructor may still make calls after this one has run.
        struct Owner {
            Outbox& outbox;
            ~Owner() { std::free(std::exchange(outbox, {}).bytes); }
        };
        thread_local Owner owner = {*this};
        bytes = static_cast<char*>(std::realloc(bytes, wanted)), capacity = wanted;
    }
};
__thread Outbox threadsOutbox;

// Each token asks for the outbox, and a thread's own variable takes several times as long to find. So the
// thread that runs a block leaves the address of its outbox here. One block runs at a time.
std::atomic<void*> blockThread;
Outbox* blockOutbox;

Outbox& outbox()
{
    return blockThread.load(std::memory_order_relaxed) == __builtin_thread_pointer() ? *blockOutbox
                                                                                     : threadsOutbox;
}

class JsonWriter {
public:
    // `{}` goes before the token at `marker`, if there is one.
    JsonWriter(std::string_view tokens, size_t marker) : rest_(tokens)
    {
        json_.reserve(2 * tokens.size());
        while (!rest_.empty()) {
            if (tokens.size() - rest_.size() == marker) json_ += "{},";
            write_token();
        }
        json_.pop_back();
    }
    std::string json() && { return std::move(json_); }

private:
    std::string_view take(size_t count)
    {
        const std::string_view taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }
    std::pair<Token, uint64_t> take_token()
    {
        const std::string_view token = take(TOKEN_BYTES);
        uint64_t word;
        std::memcpy(&word, token.data() + 1, sizeof word);
        return {static_cast<Token>(token[0]), word};
    }
    void write_token()
    {
        const auto [kind, word] = take_token();
        const char* literal = reinterpret_cast<const char*>(word);
        char digits[24];
        switch (kind) {
            case Token::begin:
                json_ += '[';
                write_text(literal != nullptr ? literal : "");
                break;
            case Token::beginBare:
                json_ += '[';
                return;
            case Token::end:
                if (json_.back() == ',') json_.pop_back();
                json_ += ']';
                break;
            case Token::word:
                json_ += literal;
                break;
            case Token::negative:
                json_ += '-';
                [[fallthrough]];
            case Token::number:
                json_.append(digits, std::to_chars(digits, std::end(digits), word).ptr - digits);
                break;
            case Token::text:
                write_text(take(word));
                break;
            case Token::names:
                write_name(literal, take_token().second);
        }
        json_ += ',';
    }
    void write_text(std::string_view text)
    {
        auto is_plain = [](unsigned char byte) { return byte >= ' ' && byte != '"' && byte != '\\'; };
        json_ += '"';
        while (!text.empty()) {
            const size_t plain = std::find_if_not(text.begin(), text.end(), is_plain) - text.begin();
            json_ += text.substr(0, plain);
            if (plain == text.size()) break;
            char escaped[16];
            json_.append(escaped, std::snprintf(escaped, sizeof escaped, "\\u%04x", text[plain]));
            text.remove_prefix(plain + 1);
        }
        json_ += '"';
    }
    void write_name(const char* names, uint64_t index)
    {
        for (; index > 0 && *names != '\0'; --index) {
            names += std::strcspn(names, ",");
            names += std::strspn(names, ", ");
        }
        write_text({names, std::strcspn(names, ", ")});
    }

    std::string_view rest_;
    std::string json_;
};

// Adds the return addresses that lead from the kernel to its caller. stacks.py finds their lines.
[[gnu::always_inline]] inline void put_stack(Outbox& own)
{
    struct Frame {
        const Frame* outer;
        uintptr_t returnAddress;
    };
    auto frame = static_cast<const Frame*>(__builtin_frame_address(0));
    const void* outermost = isLate ? nullptr : blockFrame;
    for (int depth = 0; frame < outermost && frame < frame->outer && depth < 64; ++depth) {
        own.add(Token::number, frame->returnAddress);
        frame = frame->outer;
    }
}

// A launch sends more messages before this returns.
[[gnu::noinline]] int64_t ask_engine(Outbox& own)
{
    const std::string json = message_as_json(std::string_view::npos);
    const size_t outer = std::exchange(own.answeredStart, own.start);
    own.start = own.size;
    __atomic_fetch_add(&aicprof_calls_answered, 1, __ATOMIC_RELAXED);
    const int64_t reply = aicprof_engine(json.c_str(), own.beside);
    own.start = std::exchange(own.answeredStart, outer);
    if (blockFrame != nullptr) set_block_frame(blockFrame);  // other blocks may have run meanwhile
    return reply;
}

}  // namespace

void set_block_frame(const void* frame)
{
    blockFrame = frame;
    blockOutbox = &threadsOutbox;
    blockThread.store(frame != nullptr ? __builtin_thread_pointer() : nullptr, std::memory_order_relaxed);
}

void put_word(const char* word) { outbox().add_literal(Token::word, word); }

void put_integer(uint64_t magnitude, bool negative)
{
    outbox().add(negative ? Token::negative : Token::number, magnitude);
}

void put_text(const char* text)
{
    const std::string_view bytes = text != nullptr ? text : "";
    Outbox& own = outbox();
    own.add(Token::text, bytes.size());
    bytes.copy(own.extended(bytes.size()), bytes.size());
}

void put_name(const char* names, int index)
{
    Outbox& own = outbox();
    own.add_literal(Token::names, names);
    own.add(Token::number, std::max(index, 0));
}

void put_beside(uint64_t value) { outbox().beside = value; }

void begin_list(const char* kind) { outbox().add_literal(Token::begin, kind); }

void end_list() { outbox().add(Token::end, 0); }

size_t message_size() { return outbox().size - outbox().start; }

std::string message_as_json(size_t marker) { return JsonWriter(outbox().message(), marker).json(); }

std::string_view message_being_answered()
{
    return {outbox().bytes + outbox().answeredStart, outbox().start - outbox().answeredStart};
}

int64_t tell_aside(const std::function<int64_t()>& sends)
{
    const uint64_t itsBeside = outbox().beside;
    const bool hadMarkedArguments = std::exchange(hasMarkedArguments, false);
    const size_t itsStart = std::exchange(outbox().start, outbox().size);
    const int64_t reply = sends();
    outbox().start = itsStart, outbox().beside = itsBeside, hasMarkedArguments = hadMarkedArguments;
    return reply;
}

int64_t send(bool withWork)
{
    if (std::exchange(hasMarkedArguments, false)) report_marked_arguments();
    Outbox& own = outbox();
    own.size -= TOKEN_BYTES;  // the call's list goes on
    own.add(Token::beginBare, 0);
    if (withWork) put_work();
    own.add(Token::end, 0);
    own.add(Token::beginBare, 0);
    put_stack(own);
    own.add(Token::end, 0);
    own.add(Token::end, 0);
    int64_t reply;
    if (!recall(own.message(), own.beside, reply)) reply = ask_engine(own);
    own.size = own.start;
    aicprof_passed.result = std::exchange(aicprof_reply_origin, 0) << ORIGIN_SHIFT;
    return reply;
}

Slot declared()
{
    const int64_t* reply = aicprof_reply;
    return {static_cast<int32_t>(reply[0]), 0, reinterpret_cast<uint8_t*>(reply[1]),
            static_cast<uint32_t>(reply[2]), static_cast<uint32_t>(reply[3])};
}

}  // namespace aicprof

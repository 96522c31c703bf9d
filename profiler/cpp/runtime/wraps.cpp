// Follows the exact value of integer arithmetic of up to 32 bits, wherever that differs from its bits.
// A difference is no fault by itself: `a - b + c` may pass below 0 and come back, and a hash ends in a mask.
// The value turns wrong when it is widened or divided, which reads its bits as another number.
#include <optional>

#include "../include/aicprof/launch.h"
#include "../include/aicprof/marks.h"

namespace aicprof {
namespace {

struct Wrap {
    Mark mark;
    uintptr_t origin;  // the return address of the step at which it left its range
    int bits;
    bool isNarrowed, isWrong, isDivided;
    int64_t exact, readAs;
};
// One block runs at a time. The oldest marks are given up, which can only hide a fault.
constexpr uint32_t MOST_WRAPS = 1 << 18;
Wrap wraps[MOST_WRAPS];
uint32_t made;
constexpr Mark NOT_FOLLOWED = INT32_MIN;

Mark keep(Wrap wrap)
{
    wrap.mark = static_cast<Mark>(++made | 1u << 31);
    return (wraps[made % MOST_WRAPS] = wrap).mark;
}

const Wrap* wrap_of(Mark mark)
{
    const Wrap& wrap = wraps[static_cast<uint32_t>(mark) % MOST_WRAPS];
    return mark < 0 && wrap.mark == mark ? &wrap : nullptr;
}

int64_t as_signed(uint64_t value, int bits)
{
    return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}
int64_t as_unsigned(uint64_t value, int bits) { return value << (64 - bits) >> (64 - bits); }

// The IR does not say whether an integer is signed. In 32 bits, one just below 0 is taken as negative, and
// one up to 3 * 2^30 as unsigned. Any other is not followed.
std::optional<int64_t> exact_of(const Wrap* wrap, uint64_t value, int bits)
{
    const int64_t number = as_signed(value, bits);
    if (wrap != nullptr) return wrap->exact;
    if (number >= 0 || bits == 64 || (bits == 32 && number >= -(1 << 24))) return number;
    if (bits == 32 && number < -(1 << 30)) return as_unsigned(value, bits);
    return std::nullopt;
}

Mark read_as(int64_t number, const Wrap* wrap, bool divides)
{
    if (wrap == nullptr || wrap->exact == number) return 0;
    Wrap wrong = *wrap;
    wrong.isWrong = true, wrong.isDivided = divides, wrong.readAs = number;
    return keep(wrong);
}

// A value needs a mark unless its bits can be read in one way only.
Mark result(int64_t exact, int bits, const Wrap* earlier, uintptr_t origin, bool narrows)
{
    if (exact >= 0 && exact < int64_t{1} << (bits - 1)) return 0;
    const bool hadLeft =
        earlier != nullptr && (earlier->exact < 0 || earlier->exact >> bits != 0) && earlier->bits == bits;
    if (hadLeft || (earlier != nullptr && origin == 0))
        return keep({0, earlier->origin, bits, earlier->isNarrowed, false, false, exact, 0});
    return origin != 0 ? keep({0, origin, bits, narrows || bits < 32, false, false, exact, 0}) : 0;
}

// On the chip, a pointer into UB fits in 32 bits.
bool is_in_ub(uint64_t pointer) { return place.starts[0] != 0 && pointer - place.starts[0] <= UINT32_MAX; }

Mark narrowed(int bits, const Wrap* wrap, uint64_t value, int wideBits, uintptr_t origin)
{
    if (wrap != nullptr && wrap->isWrong && wrap->isDivided) return wrap->mark;
    const bool wasWidened = wrap != nullptr && wrap->isWrong;  // its low bits may be right again
    const auto exact = wasWidened ? std::nullopt : exact_of(wrap, value, wideBits);
    const bool isSmallNegative = exact && wrap == nullptr && *exact < 0 && *exact == as_signed(value, bits);
    return exact && !isSmallNegative ? result(*exact, bits, wrap, origin, true) : 0;
}

Mark computed(Step step, int bits, const Wrap* first, const Wrap* second, uint64_t a, uint64_t b,
              uintptr_t origin)
{
    auto left = exact_of(first, a, bits), right = exact_of(second, b, bits);
    // What the optimiser has left of `stride - 1` after narrowing it.
    if (!right && first != nullptr && first->exact >> bits > 0 && as_signed(b, bits) >= -(1 << (bits - 2)))
        right = as_signed(b, bits);
    if (step == Step::roundDown) right = as_signed(b, bits);
    if (!left || !right) return 0;
    int64_t exact = 0;
    bool isHuge = false;  // only a hash passes 64 bits
    switch (step) {
        case Step::add:
            isHuge = __builtin_add_overflow(*left, *right, &exact);
            break;
        case Step::sub:
            isHuge = __builtin_sub_overflow(*left, *right, &exact);
            break;
        case Step::mul:
            isHuge = __builtin_mul_overflow(*left, *right, &exact);
            break;
        case Step::shl:
            isHuge =
                *right < 0 || *right >= bits || __builtin_mul_overflow(*left, int64_t{1} << *right, &exact);
            break;
        default:
            exact = *left & *right;
    }
    return isHuge ? 0 : result(exact, bits, first != nullptr ? first : second, origin, false);
}

}  // namespace

// `a` and `b` come in their own widths, so their upper bits mean nothing. For `narrow`, `b` is a's width.
extern "C" Mark aicprof_step(uint32_t code, Mark markOfA, Mark markOfB, uint64_t a, uint64_t b)
{
    const auto step = static_cast<Step>(code & 0xFF);
    const int bits = code >> 8 & 0xFF;
    if (markOfA > 0 || markOfB > 0) return markOfA > markOfB ? markOfA : markOfB;
    const bool keepsWidth = step <= Step::roundDown || step == Step::narrow;
    if (step == Step::giveUp || (keepsWidth && (markOfA == NOT_FOLLOWED || markOfB == NOT_FOLLOWED)))
        return NOT_FOLLOWED;
    if (place.count == 0) return 0;
    const uintptr_t origin = code >> 16 ? reinterpret_cast<uintptr_t>(__builtin_return_address(0)) : 0;
    const Wrap *first = wrap_of(markOfA), *second = wrap_of(markOfB);
    if (step == Step::narrow && bits == 32 && is_in_ub(a)) return 0;
    if (step == Step::narrow) return narrowed(bits, first, a, static_cast<int>(b), origin);
    if (first != nullptr && first->isWrong) return markOfA;
    if (second != nullptr && second->isWrong) return markOfB;
    switch (step) {
        case Step::zext:
        case Step::udiv:
            return read_as(as_unsigned(a, bits), first, step == Step::udiv);
        case Step::sext:
        case Step::abs:
        case Step::sdiv:
            return read_as(as_signed(a, bits), first, step != Step::sext);
        default:
            return computed(step, bits, first, second, a, b, origin);
    }
}

void report_wrap(Mark mark, const std::string& call)
{
    const Wrap* wrap = wrap_of(mark);
    if (wrap == nullptr || !wrap->isWrong) return;
    const Site at = Site::of_caller();
    list(at.file, at.line, "Wrapped", wrap->origin, wrap->bits, wrap->isNarrowed, wrap->exact, wrap->readAs,
         call.c_str());
    send();
}

}  // namespace aicprof

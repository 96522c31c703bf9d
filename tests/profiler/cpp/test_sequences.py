from aicprof.profiler.cpp.rewriting.dialect import Rewriting
from aicprof.profiler.cpp.rewriting.tokens import Unit
from aicprof.profiler.cpp.toolchain.compiler import INCLUDE, Compiler

SOURCE = """# 1 "count.cpp"
using size_t = unsigned long;
template <class T, T... Ns> struct Numbers { static constexpr T sum = (0 + ... + Ns); };
template <class Sofar, class T, size_t N> struct Count;
template <class T, size_t... Ns> struct Count<Numbers<T, Ns...>, T, 0> : Numbers<T, Ns...> {};
template <class T, size_t N, size_t... Ns>
struct Count<Numbers<T, Ns...>, T, N> : Count<Numbers<T, N, Ns...>, T, N - 1> {};
static_assert(Count<Numbers<size_t>, size_t, 4>::sum == 1 + 2 + 3 + 4);

template <class T, size_t... Sizes> struct Array;
template <class A> struct Rank;
template <class T, size_t... Sizes> struct Rank<Array<T, Sizes...>> { enum { value = sizeof...(Sizes) }; };
static_assert(Rank<Array<float, 2, 3>>::value == 2);
"""


def test_specialisations_that_only_an_older_clang_can_order_compile(tmp_path):
    source = tmp_path / "count.cpp"
    source.write_text(Rewriting(Unit(SOURCE, str(INCLUDE)), {}, ()).text)
    assert Compiler().run("-c", source, "-o", tmp_path / "count.o").failure == ""

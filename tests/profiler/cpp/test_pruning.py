import pytest

from aicprof.profiler.cpp.rewriting.pruning import pruned
from aicprof.profiler.cpp.rewriting.tokens import Unit

# Each case is used by `use()`. A `kept` must stay, and a `gone` must go.
CASES = [
    "void gone(); void use() { kept; }",
    "template <int n = (1 > 0), class T = A<B>> struct S { kept }; struct T2 { gone }; void use() { S<>(); }",
    "struct A { A(); void f(); }; A::A() : x{1}, y(2) { kept } void A::f() { kept } void use() { A a; }",
    "struct A { void f(); }; void A::f() { gone } A::~A() { gone } void use() { b.f(); }",
    "template <class T> A<T>& A<T>::operator=(int) { gone } bool operator<(B, B) { kept } void use() {}",
    "namespace n { void f(); void g() { gone } } void n::f() { kept } void use() { f(); }",
    'extern "C" { int a = kept, b = 1 << 2; int c[2] = {gone}; } void use() { b; }',
    "using U = gone; using V = kept; typedef struct { kept } W; enum { kept }; void use() { V v; }",
    "template <> struct S<int> { kept }; template <> void f<int>(int) { kept } void use() { S<f> s; }",
    "struct { kept } x; __attribute__((always_inline)) inline int f() { kept } void use() { f(); }",
    "TORCH_LIBRARY(x, m) { gone } namespace py = gone; void use() {}",
    "constexpr int a = 1 < 2; int b = kept; void use() { b; }",
    "const int K = 2; void use() { if ((1ULL == (K)) || (1ULL == (3UL))) { gone } }",
    "void use() { if ((1ULL == (2))) { gone } else if ((1ULL == (1))) { kept } }",
    "void use() { if ((1ULL == (2)) || other) { kept } if ((1ULL == (unknown))) { kept } }",
    "constexpr int n = kept; static_assert(n > 0); void use() {}",
    "struct S { static_assert(kept); }; template <class T> struct U { static_assert(gone); }; void use() {}",
    "int n; int set() { return n = kept; } static int a = set(); int b = gone(); void use() { n; }",
    "int& n() { static int v; return v; } struct R { R(int) { n() = kept; } }; R r(1); void use() { n(); }",
    "int n; __attribute__((constructor)) void set() { n = kept; } void use() { n; }",
    "int n, m; int other; int set() { return other = gone; } int a = set(); void use() { n; }",
    "int* begin(S) { kept } int* end(S) { kept } void use() { for (int x : s) {} }",
    "template <> struct Ours<int> { kept }; namespace std { void f(S) { kept } } void use() {}",
    "namespace n { template <class> struct T {}; } template <> struct n::T<int> { kept }; void use() { T; }",
]


@pytest.mark.parametrize("source", CASES)
def test_only_what_the_launch_reaches_is_left(source):
    unit = pruned(Unit(f'# 1 "/k.cpp"\n{source}\nvoid aicprof_launch_operator() {{ use(); }}\n', "/ours"))
    assert "gone" not in unit.words
    assert unit.words.count("kept") == source.count("kept")
    assert unit.words.count("{") == unit.words.count("}")
    assert unit.tokens[-1].line == 2


# Each is the body of `kernel<1, 0, true, float>`, whose parameters are A, B, C and T.
BODIES = [
    "if constexpr (A == 1) { kept } else if (unknown) { gone } else { gone }",
    "if (A != 1) { gone } else if (B) { gone } else if (unknown) { kept } else { kept }",
    "if ((A == 0 || B == 1) && unknown) { gone } if (unknown || (C && !B)) { kept } else { gone }",
    "if (A == 1 && unknown) { kept } else { kept } if (A == 0 || f(B)) { kept }",
    "if (A >= 2) { gone } if (A > 0 && (B <= 0)) { kept } else { gone } if (!(A < 1U)) { kept }",
    "if (!B == 1) { kept } if (A - 1 == 0) { kept } if (A == B == 0) { kept } if (A & 1) { kept }",
    "if (B && x ? 0 : 1) { kept } if (Is<A && B && A>::value) { kept } if (B && x, 1) { kept }",
    "if (B == 1) kept; else { kept } if (x.B) { kept } if (010 == 8) { kept } if (A << 1) { kept }",
    "if (A == 1) { if (B == 1) { gone } kept } else { if (B == 0) { gone } }",
    "if (sizeof(T) == 2) { kept } if (B == 1) { Gone<A> op; }",
    "inner<B, A>(); } template <int X, int Y> void inner() { if (X) { gone } if (Y) { kept }",
    "inner<B, A>(); inner<B, 0>(); } template <int X, int Y> void inner() { if (X) { gone } if (Y) { kept }",
    "inner<B>(); f(); } void f() { inner<1>(); } template <int X> void inner() { if (X) { kept }",
    "inner<B>(); } void unused() { inner<1>(); } template <int X> void inner() { if (X) { gone }",
    "inner<B>(); } template <int X> void inner() { if (X) { kept } inner<1>();",
    "inner<B>(x); inner(y); } template <int X> void inner(S<X>) { if (X) { kept }",
]


@pytest.mark.parametrize("body", BODIES)
def test_a_branch_that_the_arguments_of_the_kernels_template_rule_out_is_left_out(body):
    source = (
        "template <int> struct Gone { gone };\n"
        f"template <uint8_t A, int B, bool C = false, class T> __global__ void kernel() {{ {body} }}\n"
        "void aicprof_launch_operator() { kernel<1, 0, true, float><<<1, nullptr, nullptr>>>(); }\n"
    )
    unit = pruned(Unit(f'# 1 "/k.cpp"\n{source}', "/ours"))
    assert "gone" not in unit.words
    assert unit.words.count("kept") == source.count("kept")
    assert unit.words.count("{") == unit.words.count("}")

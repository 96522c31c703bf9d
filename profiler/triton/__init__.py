"""The Triton front end. The vendor's compiler makes its last IR, which then runs on the C++ front end.

    k.py ─ loading ─▶ @triton.jit ─ compiling ─▶ HIVM ─ translation ─▶ C++ ─┐
                                    the vendor's bitcode ─ library ─▶ LLVM ─┴─▶ one build ─▶ Program

So the buffers, addresses, flags and instructions are all the compiler's own.
"""

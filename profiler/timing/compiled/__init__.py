"""The inner loop of timing, in C++: the pipes of each core, and their turns at global memory.

Start with block.h. The loop holds no figure of a chip, and no cost of an instruction: Python gives it those.
"""

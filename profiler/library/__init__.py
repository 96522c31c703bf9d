"""What the vendor builds on the instructions: high-level calls, and the kernels of single operators."""

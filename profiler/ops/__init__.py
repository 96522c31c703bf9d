"""The instruction set. Each operation checks its arguments, records its form, and computes its result."""

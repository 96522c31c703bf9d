"""Simulates a `Program` on a `Chip`. Timing never touches tensor data."""

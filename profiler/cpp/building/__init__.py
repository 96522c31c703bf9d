"""Turns the user's Ascend C source into a shared library."""

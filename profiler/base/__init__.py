"""Errors, limits, progress, and reading and writing files."""

"""Launches grouped into kernels, and each kernel's limits."""

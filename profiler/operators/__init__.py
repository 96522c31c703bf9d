"""Operator projects: a folder with op_host and op_kernel, and no main."""

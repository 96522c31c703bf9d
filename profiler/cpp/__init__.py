"""The C++ front end: builds Ascend C source against our headers, and records it in a child process."""

DEFAULT_TIMEOUT_S = 30.0

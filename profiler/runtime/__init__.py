"""The host's side of AscendCL, for C++ and Python alike. Work is done when it is queued, and timed later."""

"""The patch of a Triton kernel: new values of its grid, its constexprs and `multibuffer`."""

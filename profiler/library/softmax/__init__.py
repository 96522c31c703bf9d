"""`SoftMax` and its family."""

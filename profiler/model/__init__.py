"""The data that all else shares: a `Program`, a `Profile`, and the parts of the hardware."""

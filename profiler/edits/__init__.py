"""Changes to a recorded program, as its author would make them in the source. Each gives a new program."""

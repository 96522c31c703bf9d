"""The figures that the counters give, and what each means."""

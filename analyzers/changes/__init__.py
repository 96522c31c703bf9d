"""Why the time changed between two profiles. Each way to split the change sums to the whole."""

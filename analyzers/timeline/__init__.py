"""What a timeline of instructions shows: the critical path, idle pipes, and the cost of each line."""

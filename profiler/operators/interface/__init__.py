"""What an operator takes, and what one call gives it."""

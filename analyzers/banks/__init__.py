"""Bank conflicts, and the changes that remove them."""

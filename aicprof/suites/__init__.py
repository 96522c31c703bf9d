"""`aicprof suite`: many cases, run side by side, against a base, and only where something has changed."""

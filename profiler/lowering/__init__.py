"""Turns queues into flags, and adds the compiler's synchronisation."""

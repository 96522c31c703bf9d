"""What is wrong with a program's synchronisation, found from its recorded order and never from its timing.

A race is two accesses to the same bytes, at least one a write, that no flag or barrier puts in order.
local_accesses.py, global_accesses.py and sharing.py find the pairs of accesses that need an order. order.py
works out the order within a block, and cross_order.py the order between blocks. finder.py sets the one
against the other. In local memory, shortening.py lets it do so for only a few trips of each loop.
"""

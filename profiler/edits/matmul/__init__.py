"""Another tiling for the Matmul API, or another split of its product over the cores.

`reading.py` finds the products in a Cube core's instructions, and `writing.py` writes them again with other
tiles. Both follow `schedule.py`, which says what the library does. A product is changed only if that schedule
gives exactly the copies and the Mmads that were recorded. `changes.py` has the kinds of change.
`smaller_tiles.py` is for kernels on the basic calls.
"""

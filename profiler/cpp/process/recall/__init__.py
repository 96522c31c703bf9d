"""Remembered calls: C++ repeats what the engine has done for a call before, so a loop costs only its body.

What most calls record follows from their message, and from a few *cells* of their core's state: the places of
a queue, the holder of a flag's id, a register. The second time that the engine sees such a call, it notes
which cells it reads and writes, and gives C++ a *transition*: with these values in the cells, append these
forms and this work, do these acts, leave those values, and give this reply.

Loops, nested loops, tails and branches on data are then only paths through the table of transitions, which
all the cores of a launch share. The cells are the state itself, so nothing needs restoring when C++ meets a
call that it does not know.
"""

"""Machine code that trains a plain chain of layers on one core. Only this package needs Numba.

It imports no torch, so a process of its own can compile it while a sweep starts.
"""

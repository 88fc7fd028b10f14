"""The audit: do the suites catch planted bugs, and pass correct kernels that round differently?

Each module holds one kernel per op, written in tiles as a real one is, with switches. Each switch
plants one bug, or selects one correct variant.
"""

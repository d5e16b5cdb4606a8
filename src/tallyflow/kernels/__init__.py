"""This package holds the compiled loops over bytes.

`loops/` has their Numba source, and the other modules wrap them.
"""

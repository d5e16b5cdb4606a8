"""Compiled loops over bytes. `loops/` has their Numba source; the other modules wrap them."""

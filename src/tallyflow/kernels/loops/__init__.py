"""This package is the Numba source. Only `kernels.build` imports it, so no run loads Numba."""

"""The Numba source. Only `kernels.build` imports it, so that no run has to load Numba."""

"""Runs the scans on Dask."""

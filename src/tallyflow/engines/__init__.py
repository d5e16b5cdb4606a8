"""Runs work on Dask, Spark and SLURM."""

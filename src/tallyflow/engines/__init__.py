"""This package runs work on Dask, Spark and SLURM."""

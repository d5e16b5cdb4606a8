"""What the work runs on: this machine, Dask, Spark, SLURM and scratch disks."""

"""The machine that a step runs on: its signals, scratch, cores and memory, and its SLURM allocation."""

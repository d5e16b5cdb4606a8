"""This package deals with the machine: signals, scratch, cores, memory and the SLURM allocation."""

"""Deals with the machine: signals, scratch, cores, memory and the SLURM allocation."""

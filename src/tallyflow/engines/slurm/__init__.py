"""Asks SLURM about its queue and its limits."""

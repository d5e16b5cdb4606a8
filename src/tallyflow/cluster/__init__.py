"""Node-local scratch, SLURM allocations and Spark clusters."""

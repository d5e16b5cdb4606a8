# snakemake --profile slurm --configfile my.yaml
# Cores for each job, and the cap on all, are under `cluster` in the config.

# Your account and partition go here. Without them SLURM's defaults apply.
default-resources:
  nodes: 1
  # slurm_account: my-account
  # slurm_partition: my-partition
  # qos: my-qos

executor: slurm
jobs: 100

# The light rules run on the login node, two at a time.
local-cores: 2

# A job that was killed is tried again with twice the memory and time, within SLURM's limits.
retries: 2

# How long a shared file system may take to show a node's output.
latency-wait: 60

# For the jobs of a workflow that imports tallyflow: the default, sacct, hangs without accounting.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 8
seconds-between-status-checks: 8

#!/bin/bash
# The whole workflow inside one allocation: sbatch one_node.sbatch my.yaml
# Submit it from the folder with your config, with tallyflow on the PATH.
#SBATCH --job-name=tallyflow
#SBATCH --nodes=1
#SBATCH --cpus-per-task=4
#SBATCH --mem=6G
#SBATCH --time=01:00:00

# `all` is the cores granted above, not all of the node's.
tallyflow run "${1:-config.yaml}" --cores all

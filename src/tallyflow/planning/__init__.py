"""What the main Snakemake process decides before any rule runs."""

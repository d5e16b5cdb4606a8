"""The one adapter that knows Snakemake: what the rules wait for, and how they call the stages."""

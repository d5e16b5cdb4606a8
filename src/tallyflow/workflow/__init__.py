"""Adapts the stages to Snakemake: what the rules wait for, and how they call the stages."""

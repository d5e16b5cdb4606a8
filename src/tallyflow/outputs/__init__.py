"""Writes what users read: tables, summaries, checks, plots, progress and the report."""

"""Runs counting tasks on Spark."""

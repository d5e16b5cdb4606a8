"""Runs a scan over one file."""

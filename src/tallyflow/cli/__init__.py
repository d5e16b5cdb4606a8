"""This package is the `tallyflow` command."""

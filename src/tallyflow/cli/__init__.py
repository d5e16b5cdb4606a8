"""The `tallyflow` command."""

"""Types, numbers, times and zones: what the text of a cell means."""

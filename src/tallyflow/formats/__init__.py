"""From a file's bytes to batches of columns, with line numbers and rejects."""

"""Turns a file's bytes into batches of columns, with line numbers and rejects."""

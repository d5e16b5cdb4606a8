"""Stores a file's batches as Parquet, and gives them again to later scans, which cannot tell the difference."""

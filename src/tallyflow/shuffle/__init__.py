"""Buckets keyed entries by hash, spills them to disk and merges them by bucket."""

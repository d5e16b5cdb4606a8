"""The keyed store: entries bucketed by hash, spilled to disk, and merged a bucket at a time."""

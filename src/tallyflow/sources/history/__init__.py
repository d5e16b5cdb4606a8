"""Keeps copies of a dataset's files in `history/`, and lists those whose originals are gone."""

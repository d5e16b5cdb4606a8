"""Parses SQL with DuckDB's own parser, and rewrites it so that it is typed and exact."""

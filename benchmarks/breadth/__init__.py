"""First questions of many shapes, each beside DuckDB and Polars."""

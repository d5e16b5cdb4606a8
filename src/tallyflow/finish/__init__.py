"""Makes a job's table: offers what the scans have stored as views, and queries them in DuckDB."""

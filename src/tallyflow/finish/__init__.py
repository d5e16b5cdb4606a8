"""The one Finish: views over what the scans have stored, and a query of them in DuckDB."""

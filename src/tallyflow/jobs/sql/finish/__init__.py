"""Gives a query its tables: other jobs' results, and what the scans of datasets have stored."""

"""Lists, versions and opens an input."""

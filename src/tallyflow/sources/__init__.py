"""This package lists input files, fingerprints them and opens them."""

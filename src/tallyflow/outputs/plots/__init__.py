"""This package draws plots with matplotlib."""

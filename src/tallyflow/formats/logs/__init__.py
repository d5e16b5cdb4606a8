"""Reads logs and other text in which a line is a row."""

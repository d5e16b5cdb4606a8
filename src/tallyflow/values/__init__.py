"""Reads what the text of a cell means: its type, and its number, time or zone."""

"""Reads files of JSON records."""

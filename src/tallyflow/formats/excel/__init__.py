"""Reads the sheets of workbooks, by the rules of CSV."""

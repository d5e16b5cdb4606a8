"""Reads Wikimedia's traffic dumps, whose records each stand for an hour."""

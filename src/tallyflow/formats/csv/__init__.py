"""Reads CSV as people save it, and checks each row's quoting, width and encoding."""

"""Draws plots with matplotlib."""

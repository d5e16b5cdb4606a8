"""Keeps the workspace: its lock, its cache of partials and its result folders."""

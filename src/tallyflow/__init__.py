"""Exact, incremental counts over many large, messy, compressed files."""

from tallyflow.about import SNAKEFILE, __version__
from tallyflow.api import Result, run, sql
from tallyflow.errors import TallyError

__all__ = ["SNAKEFILE", "Result", "TallyError", "__version__", "run", "sql"]

"""Exact, incremental counts over many large, messy, compressed files."""

from tallyflow.about import SNAKEFILE, __version__
from tallyflow.api import run, sql
from tallyflow.errors import TallyError
from tallyflow.outputs.result import Result, Results

__all__ = ["SNAKEFILE", "Result", "Results", "TallyError", "__version__", "run", "sql"]

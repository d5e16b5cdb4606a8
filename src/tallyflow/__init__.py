"""Exact, incremental counts over many large, messy, compressed files."""

from importlib import import_module
from typing import TYPE_CHECKING

from tallyflow.about import SNAKEFILE, __version__
from tallyflow.system.garbage import seldom_collected

if TYPE_CHECKING:
    from tallyflow.api import run, sql
    from tallyflow.errors import TallyError
    from tallyflow.outputs.result import Result, Results

__all__ = ["SNAKEFILE", "Result", "Results", "TallyError", "__version__", "run", "sql"]

_MODULES = {
    "run": "api",
    "sql": "api",
    "TallyError": "errors",
    "Result": "outputs.result",
    "Results": "outputs.result",
}


def __getattr__(name: str) -> object:
    """Load a public name when it is first used, so that a command loads only what it needs."""
    if name not in _MODULES:
        raise AttributeError(f"module 'tallyflow' has no attribute {name!r}")
    with seldom_collected():
        return getattr(import_module(f"tallyflow.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

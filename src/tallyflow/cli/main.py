"""Starts the `tallyflow` command, and loads no library for a question that it has just answered."""

import gc
import os
import sys

from tallyflow.cli.answers import print_known_answer
from tallyflow.system.garbage import seldom_collected


@seldom_collected()
def main() -> None:
    try:
        if not print_known_answer(sys.argv[1:]):
            _load_numpy_without_threads()
            from tallyflow.cli.app import app_for

            app_for(sys.argv[1:])()
    finally:
        gc.freeze()  # or Python would search all that is loaded for garbage, on its way out


def _load_numpy_without_threads() -> None:
    """Load NumPy for a query without the threads of its linear algebra, which spin as they start."""
    if sys.argv[1:2] == ["sql"] and "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        import numpy  # noqa: F401

        del os.environ["OPENBLAS_NUM_THREADS"]

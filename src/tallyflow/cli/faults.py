"""Ends a command with a message instead of a traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from tallyflow.console import Console
from tallyflow.errors import TallyError, explain_os_error


@contextmanager
def faults_as_messages() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (TallyError, OSError) as error:
        Console(sys.stderr).complain(
            explain_os_error(error) if isinstance(error, OSError) else str(error)
        )
        raise typer.Exit(1) from None

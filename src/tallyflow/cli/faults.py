"""Ends a command with a message instead of a traceback."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from tallyflow.console import Console
from tallyflow.errors import TallyError, explain_os_error
from tallyflow.system.stopping import INTERRUPTED, Stop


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


@contextmanager
def stoppable(clear: Callable[[], None]) -> Iterator[None]:
    """Turn a stop signal into a message and status 130.

    `clear` is called if the process has to end without unwinding.
    """
    stop = Stop(Console(sys.stderr), clear=clear)
    with stop.awaited():
        try:
            yield
        except BaseException:
            if not stop.has_come:
                raise
            stop.announce()  # whatever error a library has made of the interrupt
            raise typer.Exit(INTERRUPTED) from None

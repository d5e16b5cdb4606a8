"""Makes Ctrl-C, SIGTERM and SIGHUP end a one-line command promptly."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import typer

from tallyflow.console import Console
from tallyflow.system.signals import on_stop

INTERRUPTED = 130
GRACE_PERIOD = 2.0  # seconds that other threads get to finish


@contextmanager
def stoppable(clear: Callable[[], None]) -> Iterator[None]:
    """Turn a stop signal into a message and status 130.

    `clear` is called if the process has to end without unwinding.
    """

    def say_stopped() -> None:
        with suppress(OSError):  # the terminal may be gone
            Console(sys.stderr).show("Stopped. Finished files are kept: run it again to go on.")

    def abandon() -> None:
        clear()
        say_stopped()
        os._exit(INTERRUPTED)

    timer = threading.Timer(GRACE_PERIOD, abandon)
    timer.daemon = True

    def stop() -> None:
        timer.start()
        raise KeyboardInterrupt

    with on_stop(stop):
        try:
            yield
        except BaseException:
            if not timer.ident:
                raise
            say_stopped()  # whatever error a library has made of the interrupt
            raise typer.Exit(INTERRUPTED) from None

"""Ends a run promptly after Ctrl-C, SIGTERM or SIGHUP."""

import os
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

from tallyflow.console import Console
from tallyflow.system.signals import on_stop

INTERRUPTED = 130
GRACE_PERIOD = 2.0  # seconds that other threads get to finish


@dataclass
class Stop:
    """Turns a stop signal into KeyboardInterrupt, and ends the process if it does not unwind.

    No thread can be stopped from outside, and results are safe even from `kill -9`.
    """

    console: Console
    cancel: Callable[[], None] = lambda: None  # ends the work of other processes
    clear: Callable[[], None] = lambda: None  # does what unwinding would have done
    may_abandon: bool = True
    has_come: bool = False

    def awaited(self) -> AbstractContextManager[None]:
        """Handle the first stop signal that comes within the context."""
        return on_stop(self._interrupt)

    def announce(self) -> None:
        with suppress(OSError):  # the terminal may be gone
            self.console.show("Stopped. Finished files are kept: run the same command to go on.")

    def _interrupt(self) -> None:
        self.has_come = True
        self.cancel()
        if self.may_abandon:
            timer = threading.Timer(GRACE_PERIOD, self._abandon)
            timer.daemon = True
            timer.start()
        raise KeyboardInterrupt

    def _abandon(self) -> None:
        self.clear()
        self.announce()
        os._exit(INTERRUPTED)

"""Brings Ctrl-C, SIGTERM and SIGHUP to the main thread.

The kernel may give a signal to any thread, most often to one that is starting a process. Python
runs the handler in the main thread alone, and does not wake that thread for it.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
WAKE_SIGNAL = signal.SIGURG  # ends a wait while it has a handler, and is ignored otherwise
WAKE_EVERY = 0.05  # seconds


@contextmanager
def on_stop(stop: Callable[[], None]) -> Iterator[None]:
    """Call `stop` for the first signal only, so that a second cannot interrupt the clean-up."""
    expecting = True

    def handle(*_: object) -> None:
        nonlocal expecting
        if expecting:
            expecting = False
            stop()

    def wake_main_thread(arrivals: int, main_thread: int) -> None:
        with open(arrivals, "rb", buffering=0) as numbers:
            while number := numbers.read(1):
                while number[0] in STOP_SIGNALS and expecting:
                    signal.pthread_kill(main_thread, WAKE_SIGNAL)
                    time.sleep(WAKE_EVERY)

    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with ExitStack() as undo:
        undo.callback(os.close, writer)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        undo.callback(signal.signal, WAKE_SIGNAL, signal.signal(WAKE_SIGNAL, lambda *_: None))
        threading.Thread(
            target=wake_main_thread, args=(reader, threading.get_ident()), daemon=True
        ).start()
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                undo.callback(signal.signal, number, signal.signal(number, handle))
        try:
            yield
        finally:
            expecting = False

"""Loads the libraries once for a run, and forks a process for each step.

Polars, pandas, Dask and matplotlib take two seconds to import, and most steps do a tenth of a
second's work. The server only imports: their thread pools start in the steps, each with its share.
"""

import atexit
import gc
import marshal
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from tallyflow.steps.client import ADDRESS

_READING = ["polars", "tallyflow.config.root", "tallyflow.steps.scan", "tallyflow.steps.trial"]
_MERGING = ["pandas", "duckdb", "tallyflow.steps.aggregate", "tallyflow.kinds.tally.merge"]
_DRAWING = [
    "tallyflow.steps.plot",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_svg",
]
NEEDED_BY = {"trial": _READING, "scan": _READING, "aggregate": _MERGING, "plot": _DRAWING}
QUIET = 0.5  # seconds without a request, after which the next step's libraries are loaded


def start() -> Callable[[], None]:
    """Start the server from the main process, and give the way to stop it."""
    if sys.platform != "linux":  # elsewhere, system libraries do not survive a fork
        return lambda: None
    address = os.path.abspath(ADDRESS)
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            with suppress(FileNotFoundError):
                os.unlink(ADDRESS)
            listener.bind(ADDRESS)
            os.chmod(ADDRESS, 0o600)  # before it listens
        except OSError:  # some file systems hold no sockets; steps then load their own libraries
            return lambda: None
        listener.listen(128)
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,  # closes when the main process ends, however it does
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
        )

    def stop() -> None:
        server.kill()
        with suppress(FileNotFoundError):
            os.unlink(address)

    atexit.register(stop)
    return stop


def serve(listener: socket.socket) -> None:
    from tallyflow.steps import runner

    runner.prepare_process()
    gc.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    ahead = [*_READING, *_MERGING, *_DRAWING, "tallyflow.steps.report"]
    while True:
        # An import holds up requests, so the later ones wait until a long step is under way.
        patience = None if not ahead else QUIET if ahead[0] == _MERGING[0] else 0
        ready, _, _ = select.select([listener, sys.stdin], [], [], patience)
        if sys.stdin in ready:
            return
        if not ready:
            _load(ahead.pop(0))
            continue
        with listener.accept()[0] as client, client.makefile("rb") as request:
            _, streams, _, _ = socket.recv_fds(client, 1, 3)
            arguments, environment = marshal.load(request)
            for module in NEEDED_BY.get(arguments[0], ()):
                _load(module)
            gc.freeze()
            if os.fork() == 0:
                try:
                    listener.close()
                    _become(client, streams, environment)
                    client.sendall(bytes([runner.main(arguments)]))
                finally:
                    os._exit(0)
            for stream in streams:
                os.close(stream)


def _load(name: str) -> None:
    with suppress(Exception):  # the step that needs it reports what is wrong
        module = import_module(name)
        if name == "tallyflow.config.root":
            module.Config.model_rebuild()


def _become(client: socket.socket, streams: list[int], environment: dict[str, str]) -> None:
    """Take the client's place, and end if it or the main process does."""
    lifeline = os.dup(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ |= environment
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    gc.enable()
    threading.Thread(target=_end_with, args=(client, lifeline), daemon=True).start()


def _end_with(client: socket.socket, lifeline: int) -> None:
    """A step that outlived a killed Snakemake would work against the next run."""
    select.select([client.fileno(), lifeline], [], [])
    os._exit(1)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))

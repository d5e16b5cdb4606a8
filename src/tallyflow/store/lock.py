"""One run at a time works in a folder. Unlike Snakemake's lock, this one ends with `kill -9`."""

import fcntl
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.store.workspace import Workspace


@contextmanager
def locked(workspace: Workspace, wait: bool = False, shared: bool = False) -> Iterator[None]:
    """`shared` is for the steps of one run that has no process to hold the lock throughout."""
    workspace.prepare()
    path = workspace.state / "lock"
    with path.open("a+") as file:
        mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
        try:
            fcntl.flock(file, mode)
        except BlockingIOError:
            raise TallyError(
                f"Another run is at work in this folder ({path.read_text()}). "
                "Wait for it, or stop it."
            ) from None
        file.truncate(0)
        file.write(f"process {os.getpid()} on {socket.gethostname()}")
        file.flush()
        if not shared:
            shutil.rmtree(workspace.live, ignore_errors=True)
        yield


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield

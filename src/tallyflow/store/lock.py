"""Provides locks that end with their process, even on `kill -9`, and work on cluster disks.

`flock` is absent on some of those, and local to a node on others. So whoever wants a lock puts a
claim in the lock's folder, keeps it fresh, and gives way if another claim there is alive.
"""

import fcntl
import os
import random
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from tallyflow.errors import TallyError
from tallyflow.system.janitor import process_state

LEASE = 60  # seconds for which a claim from another host counts
REFRESH_EVERY = 5
SUSPENDED = b"T"  # the state of a process that cannot refresh its claim
TRIES = 4  # since two claims that are made at once both give way


class BusyError(TallyError):
    """Says that another run holds the lock."""

    def __init__(self, claim: Path) -> None:
        process, host = _claimant(claim)
        is_remote = host != socket.gethostname()
        lease_note = f" If it was killed, its lock ends in {LEASE} s." if is_remote else ""
        super().__init__(
            f"Another run is at work in this folder (process {process} on {host}). "
            f"Wait for it, or stop it.{lease_note}"
        )


@contextmanager
def holding(lock: Path, wait: bool = True, shared: bool = False) -> Iterator[None]:
    """Hold the lock, waiting for it or else raising BusyError.

    `shared` holders do not exclude each other.
    """
    lock.mkdir(exist_ok=True)
    mode, rivals = ("shared", "sole_*") if shared else ("sole", "[!.]*")
    claim = lock / f"{mode}_{secrets.token_hex(4)}_{os.getpid()}_{socket.gethostname()}"
    for tries in count(1):
        with _claimed(claim):
            now = claim.stat().st_mtime  # by the file server's clock, as the other claims are
            others = (other for other in lock.glob(rivals) if other != claim)
            rival = next((other for other in others if _is_alive(other, now)), None)
            if not rival:
                with _kept_fresh(claim):
                    yield
                return
        if not wait and tries == TRIES:
            raise BusyError(rival)
        time.sleep(random.random() * min(0.5, 0.02 * tries))


@contextmanager
def _claimed(claim: Path) -> Iterator[None]:
    with claim.open("w") as file:
        try:
            with suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
            yield
        finally:
            claim.unlink(missing_ok=True)


@contextmanager
def _kept_fresh(claim: Path) -> Iterator[None]:
    released = threading.Event()

    def refresh() -> None:
        while not released.wait(REFRESH_EVERY):
            with suppress(OSError):
                os.utime(claim)

    threading.Thread(target=refresh, daemon=True).start()
    try:
        yield
    finally:
        released.set()


def _claimant(claim: Path) -> tuple[int, str]:
    """Return the process id and the host that made a claim."""
    _, _, process, host = claim.name.split("_", 3)
    return int(process), host


def _is_alive(claim: Path, now: float) -> bool:
    """Return whether a claim still counts, and remove it if not."""
    try:
        with claim.open() as file:  # opening makes NFS ask the server for its time
            fresh = now - os.fstat(file.fileno()).st_mtime < LEASE
            if _is_flocked(file.fileno()):
                return True
    except FileNotFoundError:
        return False
    process, host = _claimant(claim)
    alive = _is_running(process, fresh) if host == socket.gethostname() else fresh
    if not alive:
        claim.unlink(missing_ok=True)
    return alive


def _is_flocked(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _is_running(process: int, fresh: bool) -> bool:
    """Return whether a claim's process on this host still runs.

    One that runs but has let its claim age is another process with the same id.
    """
    state = process_state(process)
    return state == SUSPENDED or (fresh and bool(state))

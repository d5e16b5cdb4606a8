"""Makes a private scratch folder, and removes it however its user ends.

It runs as a process of its own: under SLURM a rule's process gets SIGKILL without warning, while a
separate job step gets SIGTERM first. It also sweeps folders whose janitors died with their node.
It imports only the standard library, so that it starts at once and stays small.

    janitor.py BASE OWNER_PID     prints the folder; OWNER_PID 0 leaves the end to a signal
"""

import fcntl
import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from contextlib import suppress

MARKER = ".made-by-tallyflow"
POLL = 0.1
LINGER = 2.0  # a dying Spark can make its folders again


def prefix() -> str:
    return f"tallyflow-{os.getuid()}-"


def base_folder(setting: str, root: str) -> str:
    """Return the folder in which scratch folders are made: the setting, or else the system's."""
    named = os.path.expanduser(os.path.expandvars(setting or tempfile.gettempdir()))
    return os.path.normpath(os.path.join(root, named))


def made_here(folder: str) -> bool:
    """Return whether a janitor of this user on this host made `folder`."""
    try:
        if os.path.islink(folder) or os.stat(folder).st_uid != os.getuid():
            return False
        with open(os.path.join(folder, MARKER)) as marker:
            return marker.read() == socket.gethostname()
    except (OSError, ValueError):
        return False


def remove(folder: str) -> None:
    """Remove the folder, and its marker last, so that an interrupted removal can still be swept."""
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry.path, ignore_errors=True)
            elif entry.name != MARKER:
                os.unlink(entry.path)
    shutil.rmtree(folder, ignore_errors=True)


def sweep(base: str) -> None:
    """Remove folders whose janitor is dead. A live one holds the lock on its marker."""
    for name in os.listdir(base):
        folder = os.path.join(base, name)
        if name.startswith(prefix()) and made_here(folder):
            with suppress(OSError), open(os.path.join(folder, MARKER), "r+") as marker:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                remove(folder)


def process_state(pid: int) -> bytes:
    """Return the letter that `ps` shows for a process of this host, or nothing if it has ended."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as status:
            state = status.read().rpartition(b") ")[2][:1]
    except OSError:
        return b""
    return b"" if state in (b"Z", b"X") else state


def main(setting: str, owner: int) -> None:
    signalled: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signalled.append(received))
    try:
        base = base_folder(setting, os.getcwd())
        os.chdir("/")
        sweep(base)
        folder = tempfile.mkdtemp(prefix=prefix(), dir=base)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", flush=True)
        return
    try:
        with open(os.path.join(folder, MARKER), "w") as marker:
            with suppress(OSError):  # without locks, no sweep removes anything
                fcntl.flock(marker, fcntl.LOCK_EX)
            marker.write(socket.gethostname())
            marker.flush()
            print(f"ready {folder}", flush=True)
            while os.path.exists(marker.name) and not signalled:
                if owner and not process_state(owner):
                    break
                time.sleep(POLL)
    finally:
        until = time.monotonic() + (LINGER if os.path.exists(folder) else 0)
        remove(folder)
        while time.monotonic() < until:
            time.sleep(POLL)
            remove(folder)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))

"""Finds how many of this machine's cores, and how much of its memory, a run may use."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tallyflow.system import allocation

CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def cores(asked: int | None = None) -> int:
    """Return the cores asked for, or else all, but no more than a SLURM allocation grants."""
    wanted = asked or len(os.sched_getaffinity(0))
    return min(wanted, allocation.granted_cores() or wanted)


def memory_share_mb(setting: int | None, login_node: bool = False) -> int:
    """Return the setting, or else half of the memory limit, or an eighth on a login node."""
    if setting:
        return setting
    limits = [psutil.virtual_memory().total >> 20, *allocation.granted_memory_mb()]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()) >> 20)
    return int(min(limits)) // (8 if login_node else 2)


# Arrow's own allocator would hold on to 45 MB more in each process.
ARROW_POOL = {"ARROW_DEFAULT_MEMORY_POOL": "system"}


def environment_for(threads: int) -> dict[str, str]:
    """Return the environment of a process of ours that may use that many threads.

    Polars and Arrow size their pools when they load, and neither reads SLURM's variables.
    """
    limits = dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(threads))
    return ARROW_POOL | dict(os.environ) | limits | {"OPENBLAS_NUM_THREADS": "1"}


def stay_interruptible() -> None:
    """Let Ctrl-C interrupt waits again, since importing Polars makes them resume instead."""
    signal.siginterrupt(signal.SIGINT, True)


def end_with_parent() -> None:
    """Make this process exit when its parent does, even after `kill -9`."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()

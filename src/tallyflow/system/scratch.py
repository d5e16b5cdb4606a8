"""Makes private folders on node-local disk, each of which a janitor process removes."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tallyflow.about import LIVE_FOLDER
from tallyflow.errors import TallyError
from tallyflow.system import allocation, janitor

START_TIMEOUT = 60  # seconds; srun waits without end for a step that SLURM will not place
END_TIMEOUT = 30
REMOTE_STEP = "tallyflow-remote-janitor"


def base_folder(setting: str | None, root: Path) -> str:
    return janitor.base_folder(setting or "", str(root))


def is_in_memory(setting: str | None, root: Path) -> bool:
    """Tell whether scratch folders would lie on a tmpfs or a ramfs."""
    folder = Path(base_folder(setting, root)).resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts) and mounts[-1].fstype in ("tmpfs", "ramfs")


def open_folder(setting: str | None, root: Path, owner: int) -> Path:
    """Make a folder that lasts until it is released or the process `owner` dies.

    With an `owner` of 0, it lasts until the job ends.
    """
    command = _janitor_command(setting)
    if not allocation.job_id():  # under another scheduler, a job is a session
        return _start([*command, str(owner or os.getsid(0))], root)
    step = allocation.step_command(allocation.this_node(), "tallyflow-janitor")
    try:
        return _start([*step, *command, str(owner)], root)
    except TallyError:
        if not owner:
            raise
        return _start([*command, str(owner)], root)  # as in a container, which has no srun


@contextmanager
def folders_on(nodes: list[str], setting: str | None, root: Path) -> Iterator[dict[str, Path]]:
    """Yield a folder on each of these nodes of the job, and afterwards wait until they are removed.

    Left to the job's end, a janitor's srun could die first, which kills the janitor without warning.
    """
    command = [*_janitor_command(setting), "0"]
    try:
        yield {
            node: _start([*allocation.step_command(node, REMOTE_STEP), *command], root)
            for node in nodes
        }
    finally:
        with suppress(allocation.SlurmError):  # the next janitor on that node sweeps it
            allocation.signal_steps(REMOTE_STEP)
            deadline = time.monotonic() + END_TIMEOUT
            while allocation.steps_called(REMOTE_STEP) and time.monotonic() < deadline:
                time.sleep(1)


def _janitor_command(setting: str | None) -> list[str]:
    return [sys.executable, "-I", "-S", janitor.__file__, setting or ""]


def _start(command: list[str], root: Path) -> Path:
    try:
        process = subprocess.Popen(
            command,
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=allocation.step_environment(),
            start_new_session=True,  # out of reach of whatever kills this process group
        )
    except OSError as error:
        raise TallyError(f"no scratch folder could be made ({error}).") from None
    assert process.stdout
    output, deadline = [], threading.Timer(START_TIMEOUT, process.kill)
    deadline.start()
    try:
        for line in map(os.fsdecode, process.stdout):
            if line.startswith("ready "):
                return Path(line.removeprefix("ready ").rstrip("\n"))
            output.append(line.strip())
    finally:
        deadline.cancel()
    cause = " ".join(output) or f"{command[0]} did not start its keeper"
    raise TallyError(f"no scratch folder could be made ({cause}). Set scratch.dir or TMPDIR.")


def release_if_here(folder: str | Path | None) -> None:
    """Remove `folder` if it is on this host; its janitor then ends."""
    if folder and janitor.made_here(str(folder)):
        janitor.remove(str(folder))


@contextmanager
def private_folder(setting: str | None, root: Path) -> Iterator[Path]:
    """Yield a folder for what does not fit in memory. It is on a tmpfs only if the user says so."""
    if not setting and is_in_memory(None, root):
        (root / LIVE_FOLDER).mkdir(exist_ok=True)
        setting = LIVE_FOLDER
    folder = open_folder(setting, root, os.getpid())
    try:
        yield folder
    finally:
        release_if_here(folder)

"""A run's jobs in SLURM's queue. They share a name that no other job has."""

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.store.files import read_json, write_json
from tallyflow.store.workspace import Workspace
from tallyflow.system.allocation import PATIENCE, SlurmError, ask
from tallyflow.wording import counted

FAILED_STATES = frozenset(
    "BOOT_FAIL CANCELLED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT".split()
)


class Status(NamedTuple):
    state: str
    reason: str


class Queue(NamedTuple):
    name: str
    clusters: str = ""

    def statuses(self) -> dict[str, Status]:
        """By job id. SLURM forgets a job some minutes after its end."""
        # Without --array, the pending tasks of an array share one line, such as 7_[1-4].
        options = ["--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r"]
        said = self._ask("squeue", *options)
        rows = (line.split("|", 2) for line in said.splitlines() if "|" in line)
        return {job: Status(state, reason) for job, state, reason in rows}

    def unfinished(self) -> int:
        ended = {*FAILED_STATES, "COMPLETED"}
        return sum(status.state not in ended for status in self.statuses().values())

    def cancel(self, *jobs: str) -> None:
        """These, or all."""
        self._ask("scancel", "--quiet", *jobs)

    def _ask(self, command: str, *arguments: str) -> str:
        ours = [f"--name={self.name}", f"--user={os.getuid()}"]
        return ask(
            command, *ours, *[f"--clusters={self.clusters}"] * bool(self.clusters), *arguments
        )

    def record(self, workspace: Workspace) -> None:
        write_json(record_path(workspace), [str(workspace.root), *self])


def record_path(workspace: Workspace) -> Path:
    return workspace.state / "cluster_jobs.json"


def end_earlier_jobs(workspace: Workspace, console: Console) -> None:
    """Those of a run that was killed before it could cancel them."""
    if not (record := read_json(path := record_path(workspace))) or not shutil.which("squeue"):
        return
    root, queue = record[0], Queue(*record[1:])
    try:
        # A copy of this folder has the record too, but the jobs are not its own.
        if root == str(workspace.root) and (count := queue.unfinished()):
            console.say(f"Ending {counted(count, 'SLURM job')} that an earlier run left behind.")
            queue.cancel()
            deadline = time.monotonic() + PATIENCE  # a job on a dead node can linger for good
            while queue.unfinished() and time.monotonic() < deadline:
                time.sleep(1)
    except SlurmError as error:
        raise TallyError(
            f"An earlier run may have left SLURM jobs behind, and SLURM says: {error}. "
            f"Try again; or, if none are left, delete {workspace.shown(path)}."
        ) from None
    path.unlink()

"""Lists and cancels a run's jobs in SLURM's queue. They share a name that no other job has."""

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from tallyflow.console import Console
from tallyflow.errors import TallyError
from tallyflow.store.files import read_json, write_json
from tallyflow.store.workspace import Workspace
from tallyflow.system.allocation import PATIENCE, SlurmError, run_slurm
from tallyflow.wording import counted

FAILED_STATES = frozenset(
    "BOOT_FAIL CANCELLED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT".split()
)


class Status(NamedTuple):
    """Holds a job's state, and the reason that SLURM gives for it."""

    state: str
    reason: str


class Queue(NamedTuple):
    """Selects one run's jobs in SLURM's queue, by their name."""

    name: str
    clusters: str = ""

    def statuses(self) -> dict[str, Status]:
        """Return each job's status by its id. SLURM forgets a job some minutes after it ends."""
        # Without --array, the pending tasks of an array share one line, such as 7_[1-4].
        options = ["--all", "--array", "--states=all", "--noheader", "--format=%i|%T|%r"]
        output = self._run("squeue", *options)
        rows = (line.split("|", 2) for line in output.splitlines() if "|" in line)
        return {job: Status(state, reason) for job, state, reason in rows}

    def unfinished(self) -> int:
        """Return how many of the run's jobs have not ended."""
        ended = {*FAILED_STATES, "COMPLETED"}
        return sum(status.state not in ended for status in self.statuses().values())

    def cancel(self, *jobs: str) -> None:
        """Cancel the given jobs, or all of the run's if none is given."""
        self._run("scancel", "--quiet", *jobs)

    def _run(self, command: str, *arguments: str) -> str:
        ours = [f"--name={self.name}", f"--user={os.getuid()}"]
        if self.clusters:
            ours.append(f"--clusters={self.clusters}")
        return run_slurm(command, *ours, *arguments)

    def record(self, workspace: Workspace) -> None:
        """Save the jobs' name, so that a later run can cancel them if this one is killed."""
        write_json(record_path(workspace), [str(workspace.root), *self])


def record_path(workspace: Workspace) -> Path:
    return workspace.state / "cluster_jobs.json"


def end_earlier_jobs(workspace: Workspace, console: Console) -> None:
    """Cancel the jobs of a run that was killed before it could cancel them."""
    path = record_path(workspace)
    record = read_json(path, tuple[str, str, str])  # unsealed, since any release may have left it
    if not record or not shutil.which("squeue"):
        return
    root, queue = record[0], Queue(*record[1:])
    try:
        # A copy of this folder has the record too, but the jobs are not its own.
        count = queue.unfinished() if root == str(workspace.root) else 0
        if count:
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

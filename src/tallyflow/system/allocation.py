"""Finds what SLURM has granted, and starts steps inside that allocation."""

import os
import re
import subprocess
from contextlib import suppress
from functools import cache

from tallyflow.errors import MachineError

PATIENCE = 120  # seconds


class SlurmError(MachineError):
    """Says that a SLURM command failed, or could not be run."""


def job_id() -> str | None:
    """Return this process's SLURM job id, if it runs on one of that job's nodes."""
    return os.environ.get("SLURM_JOB_ID") if this_node() else None


def this_node() -> str:
    return os.environ.get("SLURMD_NODENAME", "")


def granted_cores() -> int | None:
    """Return the cores that the user's allocation has on this node, or None outside of one."""
    env = os.environ
    if "SLURM_CPUS_PER_TASK" in env:
        return int(env["SLURM_CPUS_PER_TASK"])
    if "SLURM_TASKS_PER_NODE" in env:  # such as 2(x3),1
        runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", env["SLURM_TASKS_PER_NODE"])
        tasks = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
        return tasks[min(int(env.get("SLURM_NODEID", 0)), len(tasks) - 1)]
    count = env.get("SLURM_NTASKS") or env.get("SLURM_CPUS_ON_NODE")
    return int(count) if count else None


def granted_memory_mb() -> list[int]:
    """Return the allocation's memory on this node as a list of one, or empty if it is unknown."""
    if per_node := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        return [per_node]
    per_core = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    return [per_core * (granted_cores() or 1)] if per_core else []


def step_command(node: str, name: str) -> list[str]:
    """Return the srun prefix that runs one task on `node`, beside this job's other steps."""
    options = ["--overlap", "--nodes=1", "--ntasks=1", "--cpu-bind=none", "--export=ALL", "--quiet"]
    options.append("--mem=0")  # before 22.05, a step that claimed memory waited for the others
    return ["srun", f"--jobid={job_id()}", f"--nodelist={node}", f"--job-name={name}", *options]


def step_environment() -> dict[str, str]:
    """Return the environment without this step's SLURM variables, which srun takes as requests."""
    kept = ("SLURM_CONF", "SLURM_CONF_SERVER")
    return {
        k: v for k, v in os.environ.items() if not k.startswith(("SLURM_", "SRUN_")) or k in kept
    }


def run_slurm(*command: str) -> str:
    """Run a SLURM command and return its output. On failure, raise SlurmError with its message."""
    # A user's defaults for squeue, sinfo and scancel would hide jobs and nodes.
    hiding = ("SQUEUE_", "SINFO_", "SCANCEL_")
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
            env={k: v for k, v in step_environment().items() if not k.startswith(hiding)},
            timeout=PATIENCE,
            start_new_session=True,  # a hang-up must not end a scancel
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SlurmError(str(error)) from None
    if done.returncode:
        raise SlurmError(" ".join(done.stderr.split()))
    return done.stdout


def _own_job_filter() -> str:
    """Return squeue's option for this job. An array's last task has the id of the whole array."""
    array, task = map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))
    return f"--jobs={array}_{task}" if array and task else f"--jobs={job_id()}"


def job_nodes() -> list[str]:
    """Return the job's nodes from squeue. In a step, SLURM_JOB_NODELIST has only its node."""
    compact = run_slurm("squeue", "--noheader", "--array", _own_job_filter(), "--format=%N").strip()
    return run_slurm("scontrol", "show", "hostnames", compact).split()


def steps_called(name: str) -> list[str]:
    """Return the ids of this job's running steps that have that name."""
    steps = run_slurm("squeue", "--noheader", "--steps", _own_job_filter(), "--format=%i|%j")
    return [step.partition("|")[0] for step in steps.split() if step.endswith(f"|{name}")]


def signal_steps(name: str) -> None:
    """Send TERM to this job's steps called `name`. A TERM to srun itself would KILL them."""
    for step in steps_called(name):
        with suppress(SlurmError):  # it may have ended since
            run_slurm("scancel", "--signal=TERM", step)


@cache
def declared_scratch_mb() -> int:
    """Return the smallest local disk that any node declares, or 0 if that is unknown."""
    try:
        sizes = run_slurm("sinfo", "--noheader", "--format=%d").split()
        return min(int(size.rstrip("+")) for size in sizes)
    except (SlurmError, ValueError):
        return 0


def minutes_of(limit: str) -> int | None:
    """Convert a time such as 2-00:30:00 to minutes. Other text, such as UNLIMITED, gives None."""
    if time := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):\d+", limit):
        return (int(time[1] or 0) * 24 + int(time[2])) * 60 + int(time[3])
    return None

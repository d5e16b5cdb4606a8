"""Runs one step for a rule: limits its threads, records its use, and delivers its faults."""

import argparse
import ctypes
import errno
import gc
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tallyflow import messages, state
from tallyflow.errors import KilledError, TallyError, explain_os_error
from tallyflow.planning.plan import Plan
from tallyflow.steps.meter import Meter
from tallyflow.steps.step import LIGHT_MB, Step

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
MODULES = {
    "trial_chained": "trial",
    "collide": "aggregate",
    "reduce": "aggregate",
    "verdict": "check",
    "clean": "cleanup",
    "purge": "cleanup",
}


class UpstreamError(TallyError):
    """A fault that a cluster job handed on."""


def prepare_process() -> None:
    """What must be set before the libraries load."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(100_000)  # the imports alone would set off hundreds of collections
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Small frames are then worked on by the calling thread, without a hand-over to a pool.
    os.environ["POLARS_ENGINE_AFFINITY"] = "in-memory"
    # Otherwise the allocators give each block's buffers back, and the kernel zeroes them anew.
    os.environ["_RJEM_MALLOC_CONF"] = "dirty_decay_ms:4000,narenas:1"
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)
        mallopt(M_ARENA_MAX, 2)  # each would keep that much


def main(command_line: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step")
    parser.add_argument("name")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mem-mb", type=int)
    parser.add_argument("--runtime", type=int)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("plan", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*")
    arguments = parser.parse_args(command_line)
    prepare_process()
    # Polars and Arrow size their pools at first use, and neither reads SLURM's variables.
    os.environ |= dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(arguments.threads))
    if polars := sys.modules.get("polars"):
        polars.Config.reload_env_vars()
    return run(arguments)


def run(arguments: argparse.Namespace) -> int:
    plan = Plan.load(arguments.plan)
    step = Step(
        plan, arguments.name, arguments.threads, arguments.mem_mb or LIGHT_MB, arguments.log
    )
    remote = plan.on_cluster and arguments.mem_mb is not None
    meter = Meter(with_children=arguments.mem_mb is not None)
    handed_on, fault, lasting = [], "", True
    try:
        handed_on = _receive(step, arguments.inputs, remote)
        module = import_module(f"tallyflow.steps.{MODULES.get(arguments.step, arguments.step)}")
        getattr(module, arguments.step)(step)
    except TallyError as error:
        fault, lasting = _addressed(str(error), step, error), not isinstance(error, KilledError)
    except BaseException as error:
        fault, lasting = _addressed(_explain(error, step), step, error), False
    usage = {
        "rule": arguments.step,
        "name": arguments.name,
        "host": socket.gethostname(),
        "slurm_job": os.environ.get("SLURM_JOB_ID"),
        "asked": {
            "cores": arguments.threads,
            "mem_mb": arguments.mem_mb,
            "minutes": arguments.runtime,
        },
        "used": meter.read(),
    }
    marker = {"usage": usage, **step.facts}
    # SLURM retries a job that fails, so a fault that a retry cannot mend travels in the marker.
    failed = bool(fault) and not (remote and lasting)
    # A retry withdraws its step's fault; local steps that share a fault report it once.
    name = f"{arguments.step}-{step.name}" if remote else state.digest(fault)
    failure = plan.marker("failures", name).with_suffix(".txt")
    try:
        if remote:
            marker |= {"messages": handed_on + messages.transcript, "fault": fault}
        if failed:
            # The main process ends with these, below Snakemake's own words.
            state.write_whole(failure, messages.printable(fault))
        else:
            state.write_json(plan.marker(arguments.step, step.name), marker)
            failure.unlink(missing_ok=True)
        with step.log.open("a", encoding="utf-8") as log:
            log.writelines(
                f"{line}\n" for line in [*messages.transcript, messages.printable(fault)] if line
            )
    except OSError as error:
        messages.complain(fault or explain_os_error(error))
        return 1
    return int(failed)


def _receive(step: Step, inputs: list[Path], remote: bool) -> list[str]:
    """Take over what earlier cluster jobs said; a step on the user's host says it."""
    said = []
    for path in inputs:
        marker = state.read_json(path) if path.is_relative_to(step.plan.folder) else None
        if marker and marker.get("messages"):
            with suppress(FileExistsError):  # another job on the same dataset has said it
                if not remote:
                    path.with_suffix(".said").touch(exist_ok=False)
                said += marker["messages"]
        if marker and marker.get("fault"):
            raise UpstreamError(marker["fault"])
    for line in () if remote else said:
        messages.say(line)
    return said


def _addressed(fault: str, step: Step, error: BaseException) -> str:
    names = tuple(f"{name}:" for name in [*step.plan.jobs, *step.plan.settings.get("datasets", ())])
    if step.name == "all" or fault.startswith(names) or isinstance(error, UpstreamError):
        return fault
    return f"{step.name.partition('.')[0]}: {fault}"


def _explain(error: BaseException, step: Step) -> str:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryException":
        return "out of memory or scratch space. Give the rule more: --set-resources RULE:mem_mb=N."
    if isinstance(error, OSError) and error.errno:
        return explain_os_error(error)
    if os.strerror(errno.ENOSPC) in str(error):  # as Polars and DuckDB report it
        return explain_os_error(OSError(errno.ENOSPC, str(error).splitlines()[0]))
    with suppress(OSError), step.log.open("a") as log:
        traceback.print_exception(error, file=log)
    return f"unexpected {type(error).__name__}: {error}. This is a bug; {step.log} has the details."

"""The main process's own part of a run: lock, plan, progress and the closing words."""

import atexit
import fcntl
import gc
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from tallyflow import state
from tallyflow.cluster import scratch, slurm
from tallyflow.config.load import validate
from tallyflow.config.root import NAME
from tallyflow.errors import TallyError
from tallyflow.messages import complain, say
from tallyflow.planning import invocation, planner
from tallyflow.planning.invocation import Invocation
from tallyflow.planning.plan import JobPlan, Plan
from tallyflow.progress import ProgressDisplay
from tallyflow.results import attention, folder
from tallyflow.steps import server

CLUSTER_CORES = "tallyflow_cores"
_locks: dict[Path, TextIO] = {}  # held until the process ends


def open_plan(workflow: Any, config: Mapping[str, Any]) -> Plan:
    """The plan: made in the main process, and loaded in a cluster job."""
    call = Invocation.of(workflow)
    invocation.drop_unused_tmp(workflow)
    runs = state.RUNS / (state.digest(config) if call.imported else "main")
    if not workflow.is_main_process:
        return Plan.load(Path(state.read_json(runs / "current.json")))
    live = not (call.dry or call.looking or call.idle)
    stop_server = None
    if live:
        stop_server = server.start() if _lock() else None
    else:
        runs = Path(tempfile.mkdtemp(prefix="tallyflow-dry-run-"))
        atexit.register(shutil.rmtree, runs, ignore_errors=True)
    settings = dict(config) if call.imported else invocation.given_settings(workflow)
    try:
        plan = _make(workflow, call, settings, runs)
    except (TallyError, OSError):
        if live:
            _mark_stale(settings)
        raise
    if live:
        shutil.rmtree(runs, ignore_errors=True)
        state.write_json(runs / "current.json", str(plan.path))
    plan.save()
    if stop_server and not (plan.report_pending or plan.trials or call.imported):
        stop_server()
    if live and not call.targets & {"clean", "purge"}:
        _begin(plan, whole="trial" not in call.targets, announce=not call.imported)
    elif call.dry:
        for line in attention.status_lines(plan):
            say(line)
    return plan


def new_plan(settings: dict[str, Any], sources: list[str], runs: Path, on_cluster: bool) -> Plan:
    config = validate(settings, sources)
    run_id = f"{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(3)}"
    plan = Plan(run_id, str(runs / run_id), settings, on_cluster, 1, os.getpid())
    plan.config = config
    return plan


def _make(workflow: Any, call: Invocation, settings: dict[str, Any], runs: Path) -> Plan:
    sources = [] if call.imported else invocation.config_sources(workflow)
    plan = new_plan(settings, sources, runs, call.on_cluster)
    config = plan.config
    cores = workflow.resource_settings.cores or 1
    granted = slurm.granted_cores()
    if call.on_cluster:
        plan.threads = min(config.cluster.cores_per_job, config.cluster.max_cores)
        workflow.register_resource(CLUSTER_CORES, config.cluster.max_cores)
    else:
        if granted and granted < cores:
            invocation.limit_cores(workflow, cores := granted)
        plan.threads = planner.local_threads(cores)
    if call.idle or call.targets & {"clean", "purge"}:
        if call.targets & {"clean", "purge"} and not call.targets <= {"clean", "purge"}:
            raise TallyError("Run clean or purge by itself, then the other targets.")
        plan.jobs = {name: JobPlan(name, None, [], [], None) for name in config.jobs}
        return plan
    if config.demo:
        from tallyflow.demo import write_demo_data

        write_demo_data()
    request = planner.Request(
        cores,
        sources,
        trial_only="trial" in call.targets,
        everything=call.forced or call.looking,
        rescan=call.forced_scan or call.looking,
        careful=call.on_cluster or call.dry,
        under_slurm=call.on_cluster or granted is not None,
    )
    planner.plan_run(plan, request)
    return plan


def _lock() -> bool:
    """Lock the folder; False if this process has. Unlike Snakemake's, it ends with `kill -9`."""
    path = (state.STATE / "lock").resolve()
    if path in _locks:
        return False
    state.make_private(state.STATE)
    state.make_private(state.LOGS)
    _locks[path] = path.open("a+")
    try:
        fcntl.flock(_locks[path], fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise TallyError(
            f"Another run is at work in this folder ({path.read_text()}). Wait for it, or stop it."
        ) from None
    _locks[path].truncate(0)
    _locks[path].write(f"process {os.getpid()} on {socket.gethostname()}")
    _locks[path].flush()
    return True


def _mark_stale(settings: Mapping[str, Any]) -> None:
    jobs = settings.get("jobs")
    with suppress(OSError):
        names = [n for n in (jobs if isinstance(jobs, dict) else ()) if re.fullmatch(NAME, str(n))]
        if [name for name in names if folder.mark_stale(name)]:
            _report_failures(
                ["The last run stopped on its config or inputs before any work began."]
            )


def _begin(plan: Plan, whole: bool, announce: bool) -> None:
    if whole:
        for job in plan.jobs.values():
            folder.retire(job)
        if plan.report_pending:
            state.REPORT_STAMP.unlink(missing_ok=True)
            folder.backdate(state.REPORT)
    progress = ProgressDisplay(plan)
    progress.start()
    atexit.register(_end, plan, progress, Path.cwd(), whole, announce)


def _end(plan: Plan, progress: ProgressDisplay, workdir: Path, whole: bool, announce: bool) -> None:
    progress.stop()
    gc.freeze()  # spares Python a last collection over all that Snakemake has loaded
    os.chdir(workdir)  # Snakemake has gone back to where it was called
    for staged in Path(plan.folder).glob("staged/*.json"):
        scratch.release_if_here(state.read_json(staged))
    failures = sorted(path.read_text("utf-8") for path in Path(plan.folder).glob("failures/*.txt"))
    unfinished = whole and plan.report_pending and not state.REPORT_STAMP.exists()
    if unfinished and (failures or any(map(folder.read_summary, plan.jobs))):
        with suppress(OSError):
            _report_failures(failures)
    shutil.rmtree(plan.folder, ignore_errors=True)
    if whole and announce:
        for line in attention.closing_lines(plan):
            say(line)
    for failure in failures:
        complain(failure)


def _report_failures(failures: list[str]) -> None:
    from tallyflow.results.report import write_report

    state.REPORT_STAMP.unlink(missing_ok=True)
    if folder.report_is_ours():
        write_report(failures)

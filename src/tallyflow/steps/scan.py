"""Reads a shard's files. Faults in the data are results, which `verify` then judges."""

from dataclasses import replace
from pathlib import Path

from tallyflow import state
from tallyflow.cluster import scratch
from tallyflow.errors import KilledError
from tallyflow.inputs import InputFile
from tallyflow.progress import ProgressNotes
from tallyflow.reading.engine import run_scans, target_for
from tallyflow.reading.file_scan import FileScan, Options
from tallyflow.steps.step import Step
from tallyflow.watch import Watch


def scan(step: Step) -> None:
    plan = step.plan
    staged = state.read_json(plan.marker("staged", step.name))
    progress, work = ProgressNotes(plan, step.name), []
    for file, jobs in plan.work(step.name):
        # A retry keeps what the killed attempt of this run finished.
        stored = {job: plan.jobs[job].store.load(file.id) for job in jobs}
        if unread := [
            job for job, each in stored.items() if not each or each.run_id != plan.run_id
        ]:
            work.append((file, unread))
        else:
            progress.advance(file.size, 1)
    try:
        scan_files(
            step, plan.shards[step.name].dataset, work, Path(staged) if staged else None, progress
        )
    finally:
        scratch.release_if_here(staged)


def scan_files(
    step: Step,
    dataset: str,
    work: list[tuple[InputFile, list[str]]],
    staged: Path | None = None,
    progress: ProgressNotes | None = None,
) -> None:
    if not work:
        return
    plan, config = step.plan, step.plan.config
    names = {name for _, jobs in work for name in jobs}
    targets = {}
    for name in names:
        watch = Watch(plan.jobs[name].reading_files)
        targets[name] = replace(target_for(config, name, plan.jobs[name].store), watch=watch)
    advance = progress.advance if progress else lambda *_: None
    options = Options(
        config.dataset(dataset), plan.run_id, plan.jobs[min(names)].checksum, advance=advance
    )
    scans = []
    for file, jobs in work:
        for name in jobs:
            targets[name].store.drop(file.id)  # its parts are about to be replaced
        location = str(staged / file.id) if staged and (staged / file.id).exists() else file.path
        scans.append(FileScan(file, location, [targets[name] for name in jobs], options))
    run_scans(scans, step.threads, lambda: advance(0, 1))
    if plan.on_cluster and (killed := [each.killed for each in scans if each.killed]):
        raise KilledError("\n".join(killed))

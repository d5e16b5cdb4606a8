"""Removes what tallyflow made for the loaded config's jobs, and nothing else."""

import os
import shutil
from contextlib import suppress

from tallyflow import state
from tallyflow.cluster import janitor
from tallyflow.messages import say
from tallyflow.results import folder
from tallyflow.steps.step import Step


def cleanup(step: Step) -> None:
    """Drop the partials of inputs and settings that are gone, and this user's dead scratch."""
    for job in step.plan.jobs.values():
        store = job.store
        if job.dataset and "table" in job.pending:
            current = {file.id for file in step.plan.files(job.dataset)}
            for name in store.names():
                if name.partition(".")[0] not in current or name.endswith(".once"):
                    os.unlink(store.folder / name)
            for other in store.folder.parent.iterdir():
                if other != store.folder:
                    shutil.rmtree(other)
    with suppress(OSError):
        janitor.sweep(janitor.base_folder(step.plan.settings.get("scratch", {}).get("dir", "")))


def clean(step: Step) -> None:
    for name in step.plan.jobs:
        if state.job_folder(name).exists():
            shutil.rmtree(state.job_folder(name))
    say(f"Dropped the partials of {', '.join(step.plan.jobs)}.")


def purge(step: Step) -> None:
    from tallyflow.results.report import reported_jobs, write_report

    clean(step)
    purged = [name for name in step.plan.jobs if folder.purge(name)]
    state.REPORT_STAMP.unlink(missing_ok=True)
    if folder.report_is_ours():
        if reported_jobs():
            write_report([])
        else:
            state.REPORT.unlink(missing_ok=True)
    say(f"Dropped the results of {', '.join(purged)}." if purged else "There were no results.")

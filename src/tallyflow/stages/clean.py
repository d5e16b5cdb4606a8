"""Removes what tallyflow made, and nothing else."""

from contextlib import suppress

from tallyflow.console import Console
from tallyflow.stages.exclusive import exclusive
from tallyflow.stages.report import reported_jobs
from tallyflow.stages.run import Run
from tallyflow.store import cache
from tallyflow.store.lock import BusyError, holding
from tallyflow.store.workspace import Workspace
from tallyflow.system import janitor, scratch


def cleanup(run: Run) -> None:
    """Trim the cache, and sweep this user's dead scratch folders."""
    for name in run.config.jobs:
        run.result(name).is_intact(remember=True)
    # While another module's step is at work, its unfinished parts would pass for a killed scan's.
    with suppress(BusyError), holding(run.workspace.cache_lock, wait=False):
        cache.trim(run.workspace, run.config.spare_cache_mb)
    with suppress(OSError):
        janitor.sweep(scratch.base_folder(run.config.scratch.dir, run.root))


def forget_pipes(workspace: Workspace, console: Console) -> None:
    """Drop what a command has stored of its pipes. If another run is at work, its cleanup will."""
    with (
        suppress(BusyError),
        exclusive(workspace, console),
        holding(workspace.cache_lock, wait=False),
    ):
        cache.drop_piped(workspace)


def clean(run: Run) -> None:
    """Drop the partials of the config's jobs, so that the next run reads everything again.

    The spare ones go too, since they hold the rows of those jobs' earlier files and settings.
    """
    with holding(run.workspace.cache_lock):
        for name in run.config.jobs:
            cache.drop_job(run.workspace, name)
        cache.drop_unused(run.workspace)
    run.console.say(f"Dropped the partials of {', '.join(run.config.jobs)}.")


def purge(run: Run) -> None:
    """Drop the partials and the results of the config's jobs, and their report."""
    clean(run)
    purged = [name for name in run.config.jobs if run.result(name).purge()]
    reported = reported_jobs(run)
    is_of_other_jobs = reported is not None and run.config.jobs.keys().isdisjoint(reported)
    if run.workspace.report_is_ours() and not is_of_other_jobs:
        run.workspace.report.unlink(missing_ok=True)
    names = ", ".join(purged)
    run.console.say(f"Dropped the results of {names}." if purged else "There were no results.")

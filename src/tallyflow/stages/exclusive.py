"""Lets only one run at a time work in a folder."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from tallyflow.console import Console
from tallyflow.engines.slurm.queue import end_earlier_jobs
from tallyflow.store.lock import holding
from tallyflow.store.workspace import Workspace


@contextmanager
def exclusive(workspace: Workspace, console: Console, wait: bool = False) -> Iterator[None]:
    """Hold the workspace's lock, and clear away the SLURM jobs and live files of an earlier run."""
    workspace.prepare()
    with holding(workspace.lock, wait):
        end_earlier_jobs(workspace, console)
        shutil.rmtree(workspace.live, ignore_errors=True)
        yield

"""Holds the job kinds. Each is a package that plans a job, with its `partial` (the scan's side) and its `merge`.

Planning asks only light questions of a kind, so each loads those two modules when they are needed.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from tallyflow.config.jobs.base import Job
from tallyflow.jobs.base import JobKind
from tallyflow.plan.scan import Scan

if TYPE_CHECKING:
    from tallyflow.scan.sink import Collector


def kind_of(job: Job) -> JobKind:
    kind: JobKind = import_module(f"tallyflow.jobs.{job.kind}").KIND(job)
    return kind


def collector_of(scan: Scan, root: Path) -> Collector:
    """Return the collector that makes the scan's output. It is given no setting but those of `scan`."""
    collector: Collector = import_module(scan.output.module).collector(scan, root)
    return collector

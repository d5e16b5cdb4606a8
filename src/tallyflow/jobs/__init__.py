"""Job kinds. Each is a package with its `partial` (the scan's side) and its `merge`.

Planning asks only light questions of a kind, so each loads those two modules when they are needed.
"""

from importlib import import_module

from tallyflow.config.jobs.base import Job, ScanJob
from tallyflow.jobs.base import Kind, ScanKind


def kind_of(job: Job) -> Kind:
    kind: Kind = import_module(f"tallyflow.jobs.{job.kind}").KIND(job)
    return kind


def scan_kind_of(job: ScanJob) -> ScanKind:
    kind = kind_of(job)
    assert isinstance(kind, ScanKind)
    return kind

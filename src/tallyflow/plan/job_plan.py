"""Describes a job as its scans, and what is left to do once their partials are merged."""

from dataclasses import dataclass

from tallyflow.plan.query_plan import QueryPlan
from tallyflow.plan.scan import Scan
from tallyflow.store.files import digest


@dataclass(frozen=True)
class Finish:
    """Describes the step that makes a job's table from its merged scans and other jobs' tables."""

    steps: tuple[str, ...]  # in words, for `explain`
    settings: object  # all that changes the table but no partial
    is_volatile: bool = False  # it reads the clock or draws at random, and so runs on every run
    query: QueryPlan | None = None  # of an sql job


@dataclass(frozen=True)
class JobPlan:
    """Holds a job's scans and its Finish."""

    scans: tuple[Scan, ...]
    finish: Finish
    plain: "JobPlan | None" = None  # of a split query: what runs if the split fails its check

    @property
    def key(self) -> str:
        return digest([scan.key for scan in self.scans], self.finish.settings)

    def scans_of(self, dataset: str) -> list[Scan]:
        return [scan for scan in self.scans if scan.dataset == dataset]

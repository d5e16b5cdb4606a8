"""Finds what has changed between two tables."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.diff import Diff
from tallyflow.config.root import Config
from tallyflow.errors import TallyError
from tallyflow.jobs.base import JobKind
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.nodes import Project
from tallyflow.plan.row_scans import plan_rows
from tallyflow.plan.scan import Filter

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging

SUMS = "sums.csv"


class DiffKind(JobKind):
    """Plans and merges a `diff` job."""

    job: Diff
    row_noun: ClassVar[str] = "change"

    def key(self, name: str, config: Config) -> tuple[str, ...]:
        """Return the job's key, or else the one that its datasets have."""
        stated = [config.dataset(side).key for side in self.datasets(name, config)]
        keys = {frozenset(map(normalize_name, key)): key for key in stated if key}
        if not self.job.key and len(keys) != 1:
            raise TallyError(
                f"jobs.{name}.key: give the columns that identify a row on both sides."
            )
        return tuple(self.job.key or next(iter(keys.values())))

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        job, key = self.job, self.key(name, config)
        if job.old == job.new:
            raise TallyError(f"jobs.{name}.new: is the same as old. Name another dataset or job.")
        output = Project(key, takes_all=True, is_placed=True, key=key)
        scans = (
            plan_rows(side, config.dataset(side), output, Filter(), job.timezone, root)
            for side in (job.old, job.new)
        )
        # Only where both sides can tell an empty string from no value is that a change.
        are_nested = all(config.dataset(side).traits.is_nested for side in (job.old, job.new))
        scans = (replace(scan, keeps_empty_text=are_nested) for scan in scans)
        steps = (
            "find the rows whose hashes the other side lacks",
            "join those, and compare their cells",
        )
        return JobPlan(tuple(scans), self.finish(*steps))

    def extra_results(self) -> list[str]:
        return [SUMS]

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 3000, 900 + stored / 5e6, 4 * stored

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.diff.merge import merge

        merge(self.job, self.key(merging.name, merging.config), merging)


KIND = DiffKind

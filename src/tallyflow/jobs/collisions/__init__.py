"""Rows that share their values with another row."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.jobs.collisions import Collisions
from tallyflow.jobs.base import RowKind
from tallyflow.plan.spec import Spec

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector


class CollisionsKind(RowKind):
    job: Collisions
    merge_rule: ClassVar[str] = "collide"

    def extra_results(self) -> list[str]:
        return ["output.csv", "groups.parquet"]

    def requires_spark(self) -> bool:
        return self.job.engine == "spark"

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        task_mb = min(800, 6 * stored / 64e6)  # the keys of one task, with their table
        return 1200 + threads * (250 + task_mb), 60 + rows / 1e6, 0

    def collector(self, spec: Spec, root: Path) -> Collector:
        from tallyflow.jobs.collisions.partial import CollisionsAggregator
        from tallyflow.scan.row_sink import RowCollector

        assert isinstance(spec.job, Collisions)
        return RowCollector(spec, root, functools.partial(CollisionsAggregator, spec.job))

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.collisions.merge import merge

        merge(self.job, merging)


KIND = CollisionsKind

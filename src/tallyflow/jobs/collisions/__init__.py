"""Finds the rows that share their values with another row."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.collisions import Collisions
from tallyflow.jobs.base import RowKind
from tallyflow.plan.scan import Output

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


@dataclass(frozen=True)
class ComparedValues(Output):
    """Stores each row's values in the compared columns, as a key."""

    module: ClassVar[str] = "tallyflow.jobs.collisions.partial"

    by: tuple[str, ...]
    same: tuple[str, ...]
    ignore_case: bool

    def columns(self) -> list[str]:
        return [*self.by, *self.same]

    def typed_columns(self) -> list[str]:
        return list(self.by)

    def describe(self) -> str:
        return (
            f"keys: {', '.join(self.columns())}{', in any letter case' if self.ignore_case else ''}"
        )


class CollisionsKind(RowKind):
    """Plans and merges a `collisions` job."""

    job: Collisions
    merge_rule: ClassVar[str] = "collide"

    def extra_results(self) -> list[str]:
        return ["output.csv", "groups.parquet"]

    def requires_spark(self) -> bool:
        return self.job.engine == "spark"

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        task_mb = min(800, 6 * stored / 64e6)  # the keys of one task, with their table
        return 1200 + threads * (250 + task_mb), 60 + rows / 1e6, 0

    def reading(self, dataset: Dataset) -> Dataset:
        return dataset.model_copy(update={"trim": dataset.trim is not False})

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        return [ComparedValues(tuple(self.job.by), tuple(self.job.same), self.job.ignore_case)]

    def steps(self) -> list[str]:
        return [f"count the rows that share a key, on the {self.job.engine} engine"]

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.collisions.merge import merge

        merge(self.job, merging)


KIND = CollisionsKind

"""Writes a dataset's rows as a partitioned Parquet table."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.export import Export
from tallyflow.config.root import Config
from tallyflow.errors import TallyError
from tallyflow.jobs.base import RowKind
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.plan.nodes import FailingRows, PassingRows, Project
from tallyflow.plan.scan import Output
from tallyflow.sources.listing import reads_folder
from tallyflow.store.export_folder import ExportFolder

if TYPE_CHECKING:
    from tallyflow.merge.merging import Merging


class ExportKind(RowKind):
    """Plans, merges and delivers an `export` job."""

    job: Export
    row_noun: ClassVar[str] = "partition"

    def upstream(self, name: str, config: Config) -> list[str]:
        checks = [*self.job.requires, *filter(None, [self.job.without])]
        return list(dict.fromkeys([*super().upstream(name, config), *checks]))

    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        job = self.job
        named = tuple({normalize_name(n): n for n in [*job.select, *job.partition_by]}.values())
        if not job.without:
            return [Project(named, takes_all=not job.select, is_placed=True)]
        passing = PassingRows(named, takes_all=not job.select, is_placed=True, rules=job.without)
        return [passing, replace(FailingRows(**vars(passing)), as_written=True)]

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        for folder in self.job.folders():
            for reader, dataset in config.datasets.items():
                if reads_folder(dataset, root, folder):
                    raise TallyError(
                        f"jobs.{name}.to: {folder} is among the inputs of {reader}. Choose a "
                        "folder apart from them."
                    )
        plan = super().plan(name, config, root, heads)
        is_nested = config.dataset(self.job.dataset).traits.is_nested
        scans = [replace(scan, keeps_empty_text=is_nested) for scan in plan.scans]
        if self.job.without:
            scans = [replace(own, line_sets=f"{own.key}.{own.dataset}.lines") for own in scans]
        return replace(plan, scans=tuple(scans))

    def steps(self) -> list[str]:
        by = f", by {', '.join(self.job.partition_by)}" if self.job.partition_by else ""
        return [f"write the rows of each new or changed file into {self.job.to}{by}"]

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        return 1000 + 600 * threads, stored / 5e6, 0

    def merge(self, merging: Merging) -> None:
        from tallyflow.jobs.export.merge import merge

        merge(self.job, merging)

    def deliver(self, root: Path, summary: dict[str, Any]) -> None:
        folders = [ExportFolder(root, folder) for folder in self.job.folders()]
        if reason := _why_incomplete(summary):
            for folder in folders:
                folder.abandon()
                with suppress(OSError):
                    folder.path.rmdir()
            raise TallyError(f"{self.job.to} is left as it was, since {reason}.")
        for folder in reversed(folders):
            folder.commit()

    def is_delivered(self, root: Path) -> bool:
        return all(ExportFolder(root, folder).is_whole() for folder in self.job.folders())


def _why_incomplete(summary: dict[str, Any]) -> str:
    if damaged := next(iter(summary["damaged"]), None):
        return f"{damaged} is damaged. Mend it, or leave it out with `exclude`"
    for verdict in ("missing", "extra", "altered"):
        if paths := summary.get("manifest", {}).get(verdict):
            return f"by the manifest, {paths[0]} is {verdict}"
    if summary["stale"]:
        return "its input changed during the run. Run again"
    return "" if summary["complete"] else "a job that it waits for lacks some of its input"


KIND = ExportKind

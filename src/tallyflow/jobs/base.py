"""What the stages ask of a job kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import Job, RowJob, ScanJob
from tallyflow.config.root import Config
from tallyflow.plan.spec import Spec, with_defaults
from tallyflow.plan.used_lookups import used_lookups
from tallyflow.plan.versions import named_contents
from tallyflow.store.partials import Partial, PartialStore

if TYPE_CHECKING:  # they load the numeric libraries
    from tallyflow.merge.merging import Merging
    from tallyflow.scan.sink import Collector

# A dataset's settings that change no partial.
AFTER_READING = ("fetch", "exclude", "after", "stage", "ctime", "manifest", "on_damaged")


class Kind(ABC):
    """One job's behaviour."""

    merge_rule: ClassVar[str] = "aggregate"
    main_result: ClassVar[str] = "table.csv"
    row_noun: ClassVar[str] = "row"

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def upstream(self, name: str, config: Config) -> list[str]:
        """The jobs whose results this one, called `name`, reads."""

    @abstractmethod
    def merge(self, merging: Merging) -> None:
        """Write the job's table, and its `extra_results`."""

    def extra_results(self) -> list[str]:
        return []

    def drafts(self) -> list[str]:
        """The extra results that a user is likely to edit in place."""
        return []

    def readable_results(self) -> list[str]:
        """The files that another job reads when it has this one as its dataset."""
        return ["table.parquet"]

    def table_to_query(self, result: Path, spare: Path) -> Path:
        """The Parquet file that an sql job sees. One that must be made goes to `spare`."""
        return result / "table.parquet"

    def merge_inputs(self, name: str, root: Path) -> object:
        """Digests of whatever outside the config changes the table, but no partial."""
        return None

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        """The megabytes, seconds and scratch bytes to merge `stored` bytes made from `rows` rows."""
        sorting_mb = min(6 * stored / 1e6, 250 * threads)
        return 500 + 100 * threads + sorting_mb, stored / 5e6, 4 * stored * (sorting_mb > 200)


class ScanKind(Kind):
    """A kind that reads a dataset."""

    job: ScanJob
    repeatable: ClassVar[bool] = True
    """Whether any part of a file can be read alone, and gives the same each time."""

    def upstream(self, name: str, config: Config) -> list[str]:
        return [] if self.job.dataset in config.datasets else [self.job.dataset]

    @abstractmethod
    def spec(self, name: str, dataset: Dataset, root: Path, checksum: str | None) -> Spec: ...

    @abstractmethod
    def collector(self, spec: Spec, root: Path) -> Collector:
        """The scan's side. It must take its settings from `spec` alone."""

    @abstractmethod
    def preview(
        self, partials: list[Partial], store: PartialStore, root: Path
    ) -> tuple[str, list[str]]:
        """What came of a trial, and a few lines that show it."""

    def partials_stay_small(self) -> bool:
        return False

    def requires_spark(self) -> bool:
        return False


class RowKind(ScanKind):
    """A kind that reads its dataset as rows."""

    job: RowJob

    def spec(self, name: str, dataset: Dataset, root: Path, checksum: str | None) -> Spec:
        job = self.job
        dataset = dataset.model_copy(update={"lookup": used_lookups(job, dataset, root)})
        timed = dataset.time if job.uses_time(dataset) else None
        reading = with_defaults(
            dataset,
            AFTER_READING,
            files=[],
            derive=job.derives(dataset),
            time=timed and with_defaults(timed, ["repeated_hour"]),
            max_rejects=None if job.takes_shortcut(dataset) else 0,
        )
        zoned = any(condition.bounded_by_time for condition in job.where.values())
        scanned = with_defaults(self.scanned(), job.after_scan, dataset="")
        scanned = scanned if zoned else with_defaults(scanned, ["timezone"])
        tables = [lookup.file for lookup in dataset.lookup]
        files = named_contents(f"datasets.{job.dataset}.lookup", root, tables)
        return Spec(
            scanned,
            reading,
            checksum,
            files | named_contents(f"jobs.{name}", root, job.list_files()),
        )

    def scanned(self) -> RowJob:
        """The job, without distinctions that make no difference to a partial."""
        return self.job

    def preview(
        self, partials: list[Partial], store: PartialStore, root: Path
    ) -> tuple[str, list[str]]:
        for name, hint in partials[0].absent.items():
            if all(name in each.absent for each in partials):
                return f"Warning: none has the column {name!r}. {hint}", []
        if not (matched := sum(each.matched for each in partials)):
            return "Warning: none matched. Check `where`, unless matches are rare.", []
        return f"{matched:,} matched.", [line for each in partials for line in each.examples][:3]

"""Defines what the stages ask of a job kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import PRESENTATION, Job, RowJob, ScanJob
from tallyflow.config.root import Config
from tallyflow.errors import TallyError
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import Finish, JobPlan
from tallyflow.plan.row_scans import plan_filter, plan_rows
from tallyflow.plan.scan import Output
from tallyflow.store.partials import Partial, PartialStore

if TYPE_CHECKING:  # it loads the numeric libraries
    from tallyflow.merge.merging import Merging


class JobKind(ABC):
    """Plans and merges one job. Its methods take the job's `name` in the config."""

    merge_rule: ClassVar[str] = "aggregate"
    main_result: ClassVar[str] = "table.csv"
    row_noun: ClassVar[str] = "row"

    def __init__(self, job: Job) -> None:
        self.job = job

    def datasets(self, name: str, config: Config) -> list[str]:
        """Return the datasets that it scans. Another job's output may be one."""
        return list(dict.fromkeys(self.job.sources().values()))

    def upstream(self, name: str, config: Config) -> list[str]:
        """Return the jobs whose results it reads."""
        return [source for source in self.datasets(name, config) if source not in config.datasets]

    @abstractmethod
    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan: ...

    @abstractmethod
    def merge(self, merging: Merging) -> None:
        """Run the Finish: write the job's table, and its `extra_results`."""

    def deliver(self, root: Path, summary: dict[str, Any]) -> None:  # noqa: B027
        """Put in place what the merge has made for a folder outside the results."""

    def is_delivered(self, root: Path) -> bool:
        """Tell whether all that `deliver` has put in place is still there, and whole."""
        return True

    def finish(self, *steps: str, also: object = None, is_volatile: bool = False) -> Finish:
        """Return the job's Finish. `also` has whatever outside the config changes the table, but no partial."""
        return Finish(steps, [self.job.model_dump(exclude=set(PRESENTATION)), also], is_volatile)

    def may_name_files(self, name: str, config: Config) -> bool:
        """Tell whether its plan may depend on a file other than its inputs, such as a lookup table."""
        return True

    def users_of_the_hour(self) -> list[str]:
        """Return, in words, the parts of the job outside its scans that use `time` finer than the day."""
        return []

    def extra_results(self) -> list[str]:
        """Return the names of the files that the merge writes beside the table."""
        return []

    def drafts(self) -> list[str]:
        """Return the extra results that a user is likely to edit in place."""
        return []

    def readable_results(self) -> list[str]:
        """Return the files that another job reads when it has this one as its dataset."""
        return ["table.parquet"]

    def table_to_query(self, result: Path, spare: Path) -> Path:
        """Return the Parquet file that an sql job sees. One that must be made goes to `spare`."""
        return result / "table.parquet"

    def merge_need(self, stored: float, rows: float, threads: int) -> tuple[float, float, float]:
        """Return the megabytes, seconds and scratch bytes to merge `stored` bytes made from `rows` rows."""
        sorting_mb = min(6 * stored / 1e6, 250 * threads)
        return 500 + 100 * threads + sorting_mb, stored / 5e6, 4 * stored * (sorting_mb > 200)

    def requires_spark(self) -> bool:
        return False

    def preview(
        self, partials: list[Partial], store: PartialStore, root: Path
    ) -> tuple[str, list[str]]:
        """Return what came of a trial, and a few lines that show it."""
        for name, hint in partials[0].columns.absent.items():
            if all(name in partial.columns.absent for partial in partials):
                return f"Warning: none has the column {name!r}. {hint}", []
        if not (matched := sum(partial.counts.matched for partial in partials)):
            return "Warning: none matched. Check `where`, unless matches are rare.", []
        examples = [line for partial in partials for line in partial.lines.examples]
        return f"{matched:,} matched.", examples[:3]


class ScanKind(JobKind):
    """Plans a job that reads one dataset."""

    job: ScanJob


class RowKind(ScanKind):
    """Plans a job that reads its dataset as rows."""

    job: RowJob

    @abstractmethod
    def outputs(self, name: str, dataset: Dataset, root: Path) -> list[Output]:
        """Return what each of its scans stores. The first accounts for the rows."""

    @abstractmethod
    def steps(self) -> list[str]:
        """Return what its Finish does, in words."""

    def reading(self, dataset: Dataset) -> Dataset:
        """Return the dataset as this kind reads it."""
        return dataset

    def plan(self, name: str, config: Config, root: Path, heads: DatasetHeads) -> JobPlan:
        job, dataset = self.job, self.reading(config.dataset(self.job.dataset))
        where = plan_filter(job.where, dataset, f"jobs.{name}.where")
        if buckets := config.buckets_of(job.dataset):
            for key, problem in buckets.cuts_by(job, list(where.predicates)):
                raise TallyError(f"jobs.{name}.{key}: {problem}")
        outputs = self.outputs(name, dataset, root)
        scans = (
            plan_rows(job.dataset, dataset, output, where, job.timezone, root) for output in outputs
        )
        return JobPlan(tuple(scans), self.finish(*self.steps()))

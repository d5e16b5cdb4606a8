"""Defines what a job kind's merge is given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from tallyflow.config.root import Config
from tallyflow.console import Console
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.heads import DatasetHeads
from tallyflow.plan.job_plan import JobPlan
from tallyflow.values.description import Description

if TYPE_CHECKING:  # a merge that writes no table itself need not load it
    import pyarrow as pa


class TableSink(Protocol):
    """Writes a job's table, and its further tables and listings."""

    def describe(self, description: Description) -> None: ...

    def write(
        self, table: pa.Table | pa.RecordBatch, csv_text: Mapping[str, pa.Array] | None = None
    ) -> None: ...

    def write_bare(self, name: str, table: pa.Table) -> None: ...

    def write_listing(
        self, name: str, names: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> None: ...


class SparkEngine(Protocol):
    """Runs numbered tasks on Spark."""

    def is_available(self) -> bool: ...

    def run_tasks(self, task: Callable[[int], object], count: int) -> list[str]: ...


@dataclass
class Resources:
    """Holds the scans that a step works on, and the cores, memory and disk that it may use."""

    ledgers: list[Ledger]
    threads: int
    mem_mb: int
    scratch: Callable[[], AbstractContextManager[Path]]


@dataclass
class Merging(Resources):
    """Holds all that one job's merge needs, with a ledger for each scan of its plan."""

    name: str
    config: Config
    root: Path
    plan: JobPlan  # the one that has run, which may be the plain form
    upstream: dict[str, Path]  # the result folders of the jobs that it reads
    folder: Path  # for its further results
    table: TableSink
    console: Console
    spark: SparkEngine
    heads: DatasetHeads
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary

    @property
    def ledger(self) -> Ledger:
        """Return the ledger of the first scan, which accounts for the rows."""
        return self.ledgers[0]

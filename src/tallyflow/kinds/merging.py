"""What a job kind's merge is given."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from tallyflow.config.root import Config
from tallyflow.console import Console
from tallyflow.kinds.ledger import Ledger

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NUMERIC_KEY = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
SMALL = 4 << 20


class Table(Protocol):
    def write(self, frame: pl.DataFrame, spelt: Mapping[str, pl.Series] | None = None) -> None: ...

    def write_bare(self, name: str, frame: pl.DataFrame) -> None: ...


class Cluster(Protocol):
    def is_available(self) -> bool: ...

    def run_tasks(self, task: Callable[[int], object], count: int) -> list[str]: ...


@dataclass
class Merging:
    name: str
    config: Config
    root: Path
    partials: Ledger | None  # none for a job that reads no dataset
    upstream: dict[str, Path]  # the result folders of the jobs that it reads
    folder: Path  # for its further results
    table: Table
    threads: int
    mem_mb: int
    console: Console
    scratch: Callable[[], AbstractContextManager[Path]]
    spark: Cluster
    facts: dict[str, Any] = field(default_factory=dict)  # for the summary

    @property
    def ledger(self) -> Ledger:
        assert self.partials
        return self.partials

    def may_spill(self) -> bool:
        if not self.partials:
            return True
        return sum(part.size for each in self.ledger.good for part in each.parts) > SMALL

    @contextmanager
    def database(self, sharers: int = 1) -> Iterator[DuckDBPyConnection]:
        """DuckDB within a share of the step's cores and memory; it spills to private scratch."""
        import duckdb

        # The rest is for Python, the batches in flight and Snakemake's wrappers.
        memory_mb = max(50, (self.mem_mb - min(1000, self.mem_mb // 2)) * 2 // 3 // sharers)
        with ExitStack() as stack:
            spill = stack.enter_context(self.scratch()) if self.may_spill() else self.folder
            config: dict[str, Any] = {
                "threads": max(1, self.threads // sharers),
                "memory_limit": f"{memory_mb}MB",
                "temp_directory": str(spill / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
            database = stack.enter_context(duckdb.connect(config=config))
            database.execute(
                "set enable_progress_bar = false; set python_enable_replacements = false"
            )
            yield database


def key_order(database: DuckDBPyConnection, table: str, keys: list[str]) -> list[str]:
    """ORDER BY terms for text keys. A column whose keys are all numbers sorts as numbers."""
    terms = []
    for key in keys:
        numeric = f"{key} = '' or regexp_full_match({key}, '{NUMERIC_KEY}')"
        if not database.sql(f"from {table} where not ({numeric}) limit 1").fetchall():
            terms.append(f"try_cast({key} as double) nulls first")
        terms.append(key)
    return terms

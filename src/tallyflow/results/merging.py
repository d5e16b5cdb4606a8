"""What a job kind's merge is given."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tallyflow.cluster import scratch
from tallyflow.results.ledger import Ledger
from tallyflow.steps.step import Step

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

NUMERIC_KEY = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
SMALL = 4 << 20


class Merging:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.folder = step.plan.merged(step.name)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.facts: dict[str, Any] = {}  # for the summary

    @cached_property
    def ledger(self) -> Ledger:
        ledger = Ledger(self.step, read_parts=True)
        ledger.judge()
        return ledger

    def may_spill(self) -> bool:
        if self.step.plan.jobs[self.step.name].dataset is None:
            return True
        return sum(part.size for each in self.ledger.good for part in each.parts) > SMALL

    @contextmanager
    def database(self, sharers: int = 1) -> Iterator[DuckDBPyConnection]:
        """DuckDB within a share of the step's cores and memory; it spills to private scratch."""
        import duckdb

        # The rest is for Python, the batches in flight and Snakemake's wrappers.
        memory_mb = max(200, (self.step.mem_mb - 1000) // 2 // sharers)
        with ExitStack() as stack:
            setting = self.step.plan.config.scratch.dir
            spill = (
                stack.enter_context(scratch.private_folder(setting)) if self.may_spill() else None
            )
            config: dict[str, Any] = {
                "threads": max(1, self.step.threads // sharers),
                "memory_limit": f"{memory_mb if spill else 4000}MB",
                "temp_directory": str(spill / "spill") if spill else "",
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

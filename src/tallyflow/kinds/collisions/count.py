"""Counts the colliding groups in one range of buckets. Both engines run exactly this."""

import os
from dataclasses import dataclass

import polars as pl

from tallyflow.kinds.collisions import BUCKETS


@dataclass(frozen=True)
class Counting:
    parts: list[str]  # absolute, since Spark's workers start elsewhere
    folder: str
    tasks: int
    by: int  # how many of the compared columns are keys
    compared: int
    ignore_case: bool

    def shown(self, n: int) -> str:
        """The column that holds the n-th compared value as it was written."""
        return f"shown{n}" if self.ignore_case else f"c{n}"

    def key_columns(self) -> list[str]:
        return [f"c{n}" for n in range(self.by)]

    def shown_keys(self) -> list[str]:
        return [self.shown(n) for n in range(self.by) if self.ignore_case]

    def groups_path(self, task: int) -> str:
        return f"{self.folder}/{task}.parquet"

    def count(self, task: int) -> pl.DataFrame:
        """Write this task's groups, and give its people and groups for each key."""
        values = [f"c{n}" for n in range(self.compared)]
        shown = [f"shown{n}" for n in range(self.compared) if self.ignore_case]
        rows = pl.LazyFrame(schema=dict.fromkeys(values + shown, pl.String))
        if self.parts:
            first, beyond = (edge * BUCKETS // self.tasks for edge in (task, task + 1))
            in_range = pl.col("bucket").is_between(first, beyond - 1)
            rows = pl.scan_parquet(self.parts, glob=False, hive_partitioning=False).filter(in_range)
        # Streaming holds each distinct value once, so a name that half of all rows share is cheap.
        groups = (
            rows.group_by(values)
            .agg(*(pl.col(name).min() for name in shown), size=pl.len().cast(pl.Int64))
            .filter(pl.col("size") > 1)
            .collect(engine="streaming")
            .sort(values)
        )
        draft = f"{self.groups_path(task)}.{os.getpid()}"
        groups.write_parquet(draft, compression="lz4", statistics=False)
        os.replace(draft, self.groups_path(task))
        totals = groups.group_by(self.key_columns() or pl.lit("").alias("all")).agg(
            *(pl.col(name).min() for name in self.shown_keys()),
            people=pl.col("size").sum(),
            groups=pl.len().cast(pl.Int64),
        )
        return totals.filter(pl.col("groups") > 0).drop("all", strict=False)

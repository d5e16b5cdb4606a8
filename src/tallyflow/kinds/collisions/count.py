"""Counts the colliding groups in one range of buckets. Both engines run exactly this."""

import os
from dataclasses import dataclass

import numpy as np
import polars as pl

from tallyflow.kinds.collisions.tasks import BUCKETS

MOST_SORTED = 1 << 23  # rows that a task holds at once
HASH_BITS = np.uint64(2**64 - 1)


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

    def totals_path(self, task: int) -> str:
        return f"{self.folder}/{task}.totals"

    def count(self, task: int) -> None:
        """Write this task's groups, and its people and groups for each key."""
        values = [f"c{n}" for n in range(self.compared)]
        shown = [f"shown{n}" for n in range(self.compared) if self.ignore_case]
        rows = pl.LazyFrame(schema=dict.fromkeys(values + shown, pl.String))
        if self.parts:
            first, beyond = (edge * BUCKETS // self.tasks for edge in (task, task + 1))
            in_range = pl.col("bucket").is_between(first, beyond - 1)
            rows = pl.scan_parquet(self.parts, glob=False, hive_partitioning=False).filter(in_range)
        if not shown and 0 < rows.select(pl.len()).collect(engine="streaming").item() < MOST_SORTED:
            groups = _groups_by_sorting(rows.select(values).collect(engine="streaming").rechunk())
        else:
            groups = _groups_by_streaming(rows, values, shown)
        _write(groups, self.groups_path(task))
        totals = groups.group_by(self.key_columns() or pl.lit("").alias("all")).agg(
            *(pl.col(name).min() for name in self.shown_keys()),
            people=pl.col("size").sum(),
            groups=pl.len().cast(pl.Int64),
        )
        _write(
            totals.filter(pl.col("groups") > 0).drop("all", strict=False), self.totals_path(task)
        )


def _write(frame: pl.DataFrame, path: str) -> None:
    """Spark may run a task twice."""
    draft = f"{path}.{os.getpid()}"
    frame.write_parquet(draft, compression="lz4", statistics=False)
    os.replace(draft, path)


def _groups_by_streaming(rows: pl.LazyFrame, values: list[str], shown: list[str]) -> pl.DataFrame:
    """Holds each distinct value once, so a name that half of all rows share is cheap."""
    sizes = rows.group_by(values).agg(
        *(pl.col(name).min() for name in shown), size=pl.len().cast(pl.Int64)
    )
    return sizes.filter(pl.col("size") > 1).collect(engine="streaming").sort(values)


def _groups_by_sorting(rows: pl.DataFrame) -> pl.DataFrame:
    """Twice as fast as a hash table: a sort of hashes makes equal rows neighbours.

    Neighbours are then compared by value, and a run whose rows share only a hash is counted apart.
    """
    position = np.uint64(MOST_SORTED - 1)
    keys = (rows.hash_rows(seed=1).to_numpy() & HASH_BITS & ~position) | np.arange(
        len(rows), dtype=np.uint64
    )
    keys.sort()
    follows = np.append(False, (keys[1:] ^ keys[:-1]) <= position)
    in_run = follows | np.append(follows[1:], False)
    members, follows = rows[(keys[in_run] & position).astype(np.uint32)], follows[in_run]
    firsts, run = np.flatnonzero(~follows), np.cumsum(~follows) - 1
    sizes = np.diff(firsts, append=len(members))
    differs = members.select(pl.any_horizontal(pl.all().ne_missing(pl.all().shift()))).to_series()
    mixed = np.zeros(len(firsts), bool)
    mixed[run[follows & differs.to_numpy()]] = True
    pure = members[firsts[~mixed]].with_columns(size=pl.Series(sizes[~mixed]))
    return pl.concat(
        [pure, _groups_by_streaming(members.filter(mixed[run]).lazy(), rows.columns, [])]
    )

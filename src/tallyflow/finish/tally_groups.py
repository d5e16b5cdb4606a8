"""Combines a tally's stored rows into one for each key, in DuckDB."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.config.jobs.tally import Tally
from tallyflow.finish.stored_parts import as_table
from tallyflow.merge.ledger import Ledger
from tallyflow.values.buckets import bucket_starts
from tallyflow.values.typed_arrays import fixed_array

PLAIN_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
SLOTS = 1 << 14  # among which the keys of a time bucket are hashed
LEADING_SLOTS = 3  # for each place in the top
ROUNDING = 1e-6  # far more than a sum of floats can lose


def buckets_of_times(
    database: DuckDBPyConnection, job: Tally, ledger: Ledger, rows: str, spare: Path | None
) -> str:
    """Return a table of each stored time `t` with its `bucket`, by the rules of the tzdata package."""
    assert job.every
    distinct = database.execute(f"select distinct t from ({rows}) where t is not null order by t")
    times, dataset = np.array(distinct.fetchall(), np.int64).ravel(), ledger.dataset
    repeated_hour = dataset.time.repeated_hour if dataset.time else None
    starts = bucket_starts(
        times, job.every, job.timezone, dataset.traits.has_own_time, repeated_hour
    )
    columns = [fixed_array(pa.int64(), times), fixed_array(pa.int64(), starts)]
    return as_table(database, pa.Table.from_arrays(columns, ["t", "bucket"]), spare)


def holds_only_numbers(database: DuckDBPyConnection, key: str, rows: str) -> bool:
    is_word = f"not regexp_full_match({key}, '{PLAIN_NUMBER}')"
    return not database.execute(f"select 1 from ({rows}) where {is_word} limit 1").fetchall()


def rows_that_may_lead(
    database: DuckDBPyConnection, rows: str, keys: list[str], ranked_by: str, count: int
) -> str:
    """Return a query of the rows whose keys may be among the first `count` of their bucket.

    No key has more than the positive values of all the keys that share a hash slot with it. So the
    keys of the fullest slots set a last place, and a slot that falls short of it is left out.
    """
    slotted = f"(select *, hash({', '.join(keys)}) & {SLOTS - 1} as slot from ({rows}))"

    def rows_of(slots: str) -> str:
        return (
            f"from {slotted} a semi join ({slots}) b "
            "on a.slot = b.slot and a.bucket is not distinct from b.bucket"
        )

    database.execute(
        f"""create temp table slots as
        select bucket, slot, sum(greatest({ranked_by}, 0)::double) * {1 + ROUNDING} as most,
          row_number() over (partition by bucket order by most desc) <= {LEADING_SLOTS * count} as leads
        from {slotted} group by bucket, slot;
        create temp table leading_rows as {rows_of("from slots where leads")};
        create temp table rivals as
        select slots.* from slots left join (
          select bucket, coalesce(sum({ranked_by}), 0)::double as total
          from leading_rows group by bucket, {", ".join(keys)}
          qualify row_number() over (partition by bucket order by total desc) = {count}
        ) last on slots.bucket is not distinct from last.bucket
        where not leads and coalesce(most >= total, true)"""
    )
    if database.execute("from rivals limit 1").fetchall():
        return f"from leading_rows union all {rows_of('from rivals')}"
    return "from leading_rows"

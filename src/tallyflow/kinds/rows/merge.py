"""Joins a rows job's partials end to end."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.jobs.rows import Rows
from tallyflow.errors import TallyError
from tallyflow.kinds.merging import Merging

BATCH_ROWS = 100_000


def merge(job: Rows, merging: Merging) -> None:
    dataset = merging.ledger.dataset
    traits = dataset.traits
    known = [*["time"] * traits.hourly, *(dataset.columns or traits.columns)]
    seen = [name for partial in merging.ledger.good for name in partial.columns]
    # The job's spelling of a name wins over a file's.
    spelling = {
        fold(name): name
        for name in reversed([*job.named_columns(), *seen, *known, *dataset.derive])
    }
    wanted = job.select or [*known, *seen, *dataset.derive] or job.named_columns() or ["row"]
    names = {fold(name): spelling.get(fold(name), name) for name in wanted}
    stored = {key: pl.Int64 if key == "time" and traits.hourly else pl.String for key in names}
    counts = set(traits.counts) - set(map(fold, dataset.derive))

    def typed(key: str, values: pl.Series) -> pl.Series:
        if stored[key] == pl.Int64:
            return (
                (values * 1_000_000)
                .cast(pl.Datetime("us", "UTC"))
                .dt.convert_time_zone(job.timezone)
            )
        if key not in counts:
            return (
                values if key == "line" and dataset.format == "lines" else values.replace("", None)
            )
        numbers = values.cast(pl.Int64, strict=False)
        if numbers.has_nulls():
            raise TallyError(f"a value of {key} is past 2^63. Leave the column out with select.")
        return numbers

    for frame in _batches(merging, stored):
        merging.table.write(pl.DataFrame({names[key]: typed(key, frame[key]) for key in names}))


def _batches(merging: Merging, schema: dict[str, Any]) -> Iterator[pl.DataFrame]:
    """The stored rows in input order, with the columns of `schema`; at least one batch."""
    held: list[dict[str, Any]] = []
    for partial in merging.ledger.partials():
        keys = list(map(fold, partial.columns))
        held += [dict(zip(keys, row, strict=True)) for row in partial.inline]
        if held and (partial.parts or len(held) > BATCH_ROWS):
            yield pl.DataFrame(held, schema)
            held = []
        for part in partial.parts:
            frame = pl.read_parquet(merging.ledger.store.folder / part.name)
            present = {fold(column.name): column for column in frame}
            absent = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
            yield pl.DataFrame({key: present.get(key, absent) for key in schema})
    yield pl.DataFrame(held, schema)

"""Merges a tally's partials with pandas.

DuckDB first sorts the partial rows by key, on disk if need be. Equal keys are then neighbours, so
pandas can take them a batch at a time and memory stays bounded however many keys there are.
"""

from collections.abc import Iterable, Iterator
from decimal import ROUND_HALF_EVEN, Decimal, localcontext
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tallyflow.config.jobs.tally import Tally
from tallyflow.formats.numbers import DIGITS, too_precise
from tallyflow.kinds.merging import Merging, key_order
from tallyflow.kinds.tally.buckets import bucket_starts
from tallyflow.kinds.tally.layout import Layout

BATCH_ROWS = 250_000
MEAN_PLACES = 12
CENTS = 2


class Range(NamedTuple):
    """Of one numeric column over all partials."""

    scale: int
    reach: float  # no sum, least or greatest value is further from 0


def merge(job: Tally, merging: Merging) -> None:
    layout = Layout(job)
    with merging.database() as database, TemporaryDirectory(dir=merging.folder) as folder:
        _register_partials(database, layout, merging, Path(folder))
        ranges = [_range(database, layout, n) for n in range(len(layout.numeric))]
        keys = layout.keys or ["everything"]
        batches = _sorted_batches(database, job, layout, merging, ranges)
        if layout.distinct:
            unique = fold_sorted(batches, keys + layout.distinct, layout.combined_by)
            batches = (
                batch.assign(
                    **{name: batch[name].notna().astype("int64") for name in layout.distinct}
                )
                for batch in unique
            )
        combined_by = layout.combined_by | dict.fromkeys(layout.distinct, "sum")
        for batch in fold_sorted(batches, keys, combined_by):
            merging.table.write(
                *_table(pa.Table.from_pandas(batch, preserve_index=False), job, layout, ranges)
            )


def fold_sorted(
    batches: Iterable[pd.DataFrame], keys: list[str], combined_by: dict[str, str]
) -> Iterator[pd.DataFrame]:
    """Group batches that are sorted by `keys`. A batch's last group may go on in the next."""
    held = None
    for batch in batches:
        if held is not None:
            yield held.iloc[:-1]
            batch = pd.concat([held.iloc[-1:], batch], ignore_index=True)
        held = batch.groupby(keys, sort=False, dropna=False, as_index=False).agg(combined_by)
    assert held is not None
    yield held


def _register_partials(
    database: DuckDBPyConnection, layout: Layout, merging: Merging, folder: Path
) -> None:
    texts = {*layout.by, *layout.distinct, *layout.exact}
    schema = pa.schema((c, pa.string() if c in texts else pa.int64()) for c in layout.columns)
    inline, rows = folder / "inline.parquet", merging.ledger.inline_rows()
    with pq.ParquetWriter(inline, schema) as writer:
        while batch := list(islice(rows, 50_000)):
            writer.write_table(pa.table(list(zip(*batch, strict=True)), schema=schema))
    database.read_parquet([str(inline), *merging.ledger.part_paths()]).create_view("partials")


def _range(database: DuckDBPyConnection, layout: Layout, n: int) -> Range:
    names = [name for name in layout.exact if layout.measures[name][1] == n]
    reach = " + ".join(f"coalesce(abs({name}::double), 0)" for name in names)
    ((scale, total),) = database.sql(
        f"select max(places{n}), sum({reach}) from partials"
    ).fetchall()
    return Range(scale or 0, total or 0.0)


def _sorted_batches(
    database: DuckDBPyConnection, job: Tally, layout: Layout, merging: Merging, ranges: list[Range]
) -> Iterator[pd.DataFrame]:
    source, columns = "partials", "*, 0 as everything"
    if job.every:
        dataset = merging.ledger.dataset
        times = database.sql("select distinct t from partials where t is not null").fetchnumpy()[
            "t"
        ]
        repeated_hour = dataset.time.repeated_hour if dataset.time else None
        starts = bucket_starts(times, job.every, job.timezone, dataset.traits.hourly, repeated_hour)
        database.register("buckets", pa.table({"t": times, "bucket": starts}))
        source, columns = (
            "partials left join buckets using (t)",
            "* exclude (t, bucket), bucket as t",
        )
    order = ["bucket nulls first"] * bool(job.every) + key_order(database, "partials", layout.by)
    query = (
        f"select {columns} from {source} order by {', '.join([*order, *layout.distinct]) or 'rows'}"
    )
    reader = database.sql(query).to_arrow_reader(BATCH_ROWS)

    def for_pandas(table: pa.Table) -> pd.DataFrame:
        # Twice the digits that a partial may have, so that no sum can overflow on the way.
        wide = {
            name: pa.decimal256(2 * DIGITS, ranges[layout.measures[name][1]].scale)
            for name in layout.exact
        }
        schema = pa.schema((field.name, wide.get(field.name, field.type)) for field in table.schema)
        frame: pd.DataFrame = table.cast(schema).to_pandas(types_mapper=pd.ArrowDtype)
        return frame

    empty = True
    for batch in reader:
        empty = False
        yield for_pandas(pa.Table.from_batches([batch]))
    if empty:
        yield for_pandas(reader.schema.empty_table())


def _table(
    merged: pa.Table, job: Tally, layout: Layout, ranges: list[Range]
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """A merged batch under the table's own names and types, and the CSV text of its decimals."""
    columns = [pl.Series(merged[key]).replace("", None) for key in layout.by]
    if job.every:
        time = pl.Series(merged["t"]).cast(pl.Int64)
        if job.every != "hour_of_day":
            time = time.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(job.timezone)
        columns.insert(0, time)
    columns.append(pl.Series(merged["rows"]).cast(pl.Int64))
    spelt = {}
    for name, (measure, column) in zip(job.value_columns()[1:], job.measures(), strict=False):
        n = layout.number_of(column)
        scale, reach = ranges[n]
        if measure == "mean":
            scale = (
                max(scale, min(scale + MEAN_PLACES, DIGITS - len(str(int(reach)))))
                if reach < 1e38
                else scale
            )
            exact = _means(merged[f"sum{n}"], merged[f"count{n}"], scale)
        else:
            exact = merged[f"{measure}{n}"]
        try:
            values = pl.Series(exact.cast(pa.decimal128(DIGITS, scale)))
        except pa.ArrowInvalid:
            raise too_precise(f"the {measure} of {column}") from None
        if scale:
            spelt[name] = _without_idle_zeros(values, pl.Series(merged[f"places{n}"]), scale)
        columns.append(values if scale or reach > 9e18 else values.cast(pl.Int64))
    columns += [pl.Series(merged[name]).cast(pl.Int64) for name in layout.distinct]
    return pl.DataFrame(
        dict(zip(job.key_columns() + job.value_columns(), columns, strict=True))
    ), spelt


def _means(sums: pa.ChunkedArray, counts: pa.ChunkedArray, scale: int) -> pa.Array:
    step = Decimal(1).scaleb(-scale)
    with localcontext(prec=4 * DIGITS, rounding=ROUND_HALF_EVEN):
        pairs = zip(sums.to_pylist(), counts.to_pylist(), strict=True)
        means = [(total / count).quantize(step) if count else None for total, count in pairs]
    return pa.array(means, pa.decimal256(2 * DIGITS, scale))


def _without_idle_zeros(values: pl.Series, places: pl.Series, scale: int) -> pl.Series:
    """Drop trailing zeros, except the cents of a key whose inputs were written with them."""
    text = values.cast(pl.String)
    least = (
        text.str.len_bytes().cast(pl.Int64)
        - scale
        + places.cast(pl.Int64).fill_null(0).clip(0, CENTS)
    )
    length = pl.max_horizontal(least, text.str.strip_chars_end("0").str.len_bytes())
    return pl.select(pl.lit(text).str.head(length).str.strip_suffix(".")).to_series()

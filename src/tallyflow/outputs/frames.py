"""Turns a job's table into a pandas DataFrame, with the types that DuckDB's `.df()` gives."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import Job
from tallyflow.config.jobs.profile import Profile
from tallyflow.config.jobs.rows import Rows
from tallyflow.finish.job_tables import JobTable
from tallyflow.plan.sql.database import connect, quoted_text
from tallyflow.values.description import Description

if TYPE_CHECKING:  # DuckDB loads it, and Arrow's stream needs none
    import pandas as pd

EXACT_IN_A_FLOAT = 2**53
NUMBERS_OF_A_PROFILE = {"distinct": pa.int64(), "mean": pa.float64()}  # stored as text


def data_frame(name: str, parquet: pa.Buffer, job: Job, dataset: Dataset) -> "pd.DataFrame":
    """Return the content of a table.parquet. `dataset` says how other jobs read that table."""
    stored = pq.ParquetFile(pa.BufferReader(parquet))
    schema = stored.schema_arrow
    zone, written = _zone(schema, job), Description.of(schema).types
    table = _typed(name, parquet, stored, dataset, zone)
    as_read = schema.names if isinstance(job, Rows) else [*written, *job.key_columns()]
    columns = {
        column: _with_all_digits(values, column in as_read)
        for column, values in zip(table.column_names, table.columns, strict=True)
    }
    if isinstance(job, Profile):
        for column, wanted in NUMBERS_OF_A_PROFILE.items():
            columns[column] = _cast_if_all_fit(columns[column], wanted)
    # DuckDB would rename a column whose name is empty.
    numbered = pa.table({f"c{number}": values for number, values in enumerate(columns.values())})
    with connect({}) as database:
        database.execute(f"set TimeZone = {quoted_text(zone)}")
        frame: pd.DataFrame = database.from_arrow(numbered).df()
    return frame.set_axis(list(columns), axis="columns")


def _zone(schema: pa.Schema, job: Job) -> str:
    return next(filter(None, (getattr(field.type, "tz", None) for field in schema)), job.zone())


def typed_table(name: str, parquet: pa.Buffer, job: Job, dataset: Dataset) -> pa.Table:
    """Return the content of a table.parquet as an sql job sees it, with its keys and cells typed."""
    stored = pq.ParquetFile(pa.BufferReader(parquet))
    return _typed(name, parquet, stored, dataset, _zone(stored.schema_arrow, job))


def _typed(
    name: str, parquet: pa.Buffer, stored: pq.ParquetFile, dataset: Dataset, zone: str
) -> pa.Table:
    if not Description.of(stored.schema_arrow).types:  # none is stored as text
        return stored.read()
    with TemporaryDirectory(prefix="tallyflow-") as folder:
        copy = Path(folder, "table.parquet")
        copy.write_bytes(parquet)
        table = JobTable(name, copy, dataset, copy.with_suffix(".typed"), zone)
        with pq.ParquetFile(table.path) as typed:
            return typed.read(table.schema.names).select(table.schema.names)


def _with_all_digits(values: pa.ChunkedArray, is_written: bool) -> pa.ChunkedArray:
    """Keep long whole numbers from becoming floats, in which different IDs would be equal.

    Past 64 bits a key or a cell is text, and only a computed number is left to be rounded.
    """
    if not pa.types.is_decimal128(values.type) or values.type.scale:
        return values
    extremes = pc.min_max(values).as_py().values()
    if all(abs(extreme or 0) <= EXACT_IN_A_FLOAT for extreme in extremes):
        return values
    values = _cast_if_all_fit(values, pa.int64())
    return values.cast(pa.string()) if is_written and values.type != pa.int64() else values


def _cast_if_all_fit(values: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    try:
        return values.cast(wanted)
    except pa.ArrowInvalid:
        return values

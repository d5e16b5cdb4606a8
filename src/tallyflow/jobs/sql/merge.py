"""Runs an sql job's query in a DuckDB that can reach nothing but the tables it names."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import polars as pl
import pyarrow.parquet as pq

from tallyflow.config.jobs.sql import Sql
from tallyflow.errors import TallyError
from tallyflow.jobs import kind_of
from tallyflow.jobs.sql.zones import ZoneCheck
from tallyflow.merge.merging import Merging

BATCH_ROWS = 100_000
PLAIN_TYPES = ("int", "float", "double", "decimal", "varchar", "boolean", "date", "timestamp")


def merge(job: Sql, merging: Merging) -> None:
    with TemporaryDirectory(dir=merging.folder) as spare:
        tables = {
            name: str(kind_of(merging.config.jobs[name]).table_to_query(result, Path(spare, name)))
            for name, result in merging.upstream.items()
        }
        _query(job, tables, merging)


def _query(job: Sql, tables: dict[str, str], merging: Merging) -> None:
    zones = [
        getattr(field.type, "tz", None)
        for path in tables.values()
        for field in pq.read_schema(path)
    ]
    zone = job.timezone or next(filter(None, zones), "UTC")
    try:
        with _database(merging) as database:
            for name, path in tables.items():
                database.read_parquet(path).create_view(name)
            database.execute("set TimeZone = ?", [zone])
            database.execute("set allowed_paths = ?::varchar[]", [list(tables.values())])
            database.execute("set enable_external_access = false; set lock_configuration = true")
            zone_check = ZoneCheck(database, job.query, zone)
            zone_check.check_inputs(list(tables.values()))
            reader = _writable(database.sql(job.query)).to_arrow_reader(BATCH_ROWS)
            merging.table.write(pl.DataFrame(reader.schema.empty_table()))
            for batch in reader:
                frame = pl.DataFrame(batch)
                zone_check.check_result(frame)
                merging.table.write(frame)
    except duckdb.PermissionException:
        raise TallyError("query: only other jobs' tables can be read, not files.") from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, OSError) as error:  # Arrow's reader passes DuckDB's errors on as OSError
        if getattr(error, "errno", None):
            raise
        raise TallyError(f"query failed: {error}") from None


@contextmanager
def _database(merging: Merging) -> Iterator[duckdb.DuckDBPyConnection]:
    """DuckDB within the step's cores and memory; it spills to private scratch."""
    # The rest is for Python, the batches in flight and Snakemake's wrappers.
    memory_mb = max(50, (merging.mem_mb - min(1000, merging.mem_mb // 2)) * 2 // 3)
    with merging.scratch() as spill:
        config: dict[str, Any] = {
            "threads": merging.threads,
            "memory_limit": f"{memory_mb}MB",
            "temp_directory": str(spill / "spill"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(config=config) as database:
            database.execute(
                "set enable_progress_bar = false; set python_enable_replacements = false"
            )
            yield database


def _writable(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """`result` with lists, intervals and other types that CSV lacks as text."""
    name, count = Counter(name.lower() for name in result.columns).most_common(1)[0]
    if count > 1:
        raise TallyError(f"query gives two columns named {name!r}. Rename one with AS.")
    columns = []
    for name, kind in zip(result.columns, result.types, strict=True):
        quoted = '"' + name.replace('"', '""') + '"'
        plain = kind.id != "interval" and any(part in kind.id for part in PLAIN_TYPES)
        columns.append(quoted if plain else f"{quoted}::varchar as {quoted}")
    return result.project(", ".join(columns))

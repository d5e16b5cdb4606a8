"""Runs an sql job's query in a DuckDB that can reach nothing but the tables it names."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
import pyarrow.parquet as pq

from tallyflow.config.jobs.sql import Sql
from tallyflow.errors import TallyError
from tallyflow.jobs import kind_of
from tallyflow.jobs.sql.typed_tables import JobTable
from tallyflow.jobs.sql.zones import ZoneCheck
from tallyflow.merge.merging import Merging
from tallyflow.plan.sql import text_readers, tree
from tallyflow.plan.sql.database import connect, quoted_name, quoted_text
from tallyflow.plan.sql.faults import explained
from tallyflow.plan.sql.query import QueryRewriter

BATCH_ROWS = 100_000
PLAIN_TYPES = ("int", "float", "double", "decimal", "varchar", "boolean", "date", "timestamp")


def merge(job: Sql, merging: Merging) -> None:
    config = merging.config
    with ExitStack() as stack, _faults_explained():
        spare = Path(stack.enter_context(TemporaryDirectory(dir=merging.folder)))
        paths = {
            name: kind_of(config.jobs[name]).table_to_query(result, spare / name)
            for name, result in merging.upstream.items()
        }
        zones = (
            getattr(field.type, "tz", None)
            for path in paths.values()
            for field in pq.read_schema(path)
        )
        zone = job.timezone or next(filter(None, zones), "UTC")
        tables = [
            JobTable(n, path, config.table_of(n), spare / f"{n}.typed", zone)
            for n, path in paths.items()
        ]
        database = stack.enter_context(
            _database(merging, [str(each.path) for each in tables], zone)
        )
        views = {each.name.lower(): each.view(database) for each in tables}
        database.execute("set lock_configuration = true")
        query, counter = tree.parse_query(job.query), str(merging.folder)
        zone_check = ZoneCheck(database, query, zone)
        zone_check.check_inputs([str(each.path) for each in tables])
        stack.callback(text_readers.counters.pop, counter, None)
        result = database.sql(tree.query_sql(QueryRewriter(views, counter).rewritten(query)))
        reader = _writable(result).to_arrow_reader(BATCH_ROWS)
        merging.table.write(pl.DataFrame(reader.schema.empty_table()))
        for batch in reader:
            frame = pl.DataFrame(batch)
            zone_check.check_result(frame)
            merging.table.write(frame)
        merging.facts["emptied"] = dict(text_readers.counters[counter])


@contextmanager
def _faults_explained() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise TallyError("query: only other jobs' tables can be read, not files.") from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, OSError) as error:  # Arrow's reader passes DuckDB's errors on as OSError
        if getattr(error, "errno", None):
            raise
        raise TallyError(f"query failed: {explained(error)}") from None


@contextmanager
def _database(
    merging: Merging, readable: list[str], zone: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield DuckDB within the step's cores and memory; it spills to private scratch."""
    # The rest is for Python, the batches in flight and Snakemake's wrappers.
    memory_mb = max(50, (merging.mem_mb - min(1000, merging.mem_mb // 2)) * 2 // 3)
    with merging.scratch() as spill:
        limits = {"threads": merging.threads, "memory_limit": f"{memory_mb}MB"}
        with connect(limits | {"temp_directory": str(spill / "spill")}, readable) as database:
            database.execute(f"set TimeZone = {quoted_text(zone)}")
            yield database


def _writable(result: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Return `result` with lists, intervals and other types that CSV lacks as text."""
    name, count = Counter(name.lower() for name in result.columns).most_common(1)[0]
    if count > 1:
        raise TallyError(f"query gives two columns named {name!r}. Rename one with AS.")
    columns = []
    for name, kind in zip(result.columns, result.types, strict=True):
        quoted = quoted_name(name)
        plain = kind.id != "interval" and any(part in kind.id for part in PLAIN_TYPES)
        columns.append(quoted if plain else f"{quoted}::varchar as {quoted}")
    return result.project(", ".join(columns))

"""Runs the rest of an sql job's query, in a DuckDB that can reach nothing but its tables."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.errors import TallyError
from tallyflow.finish.look_alikes import LookAlikes
from tallyflow.jobs import kind_of
from tallyflow.jobs.sql.finish.extracts import extract_table
from tallyflow.jobs.sql.finish.groups import groups_table
from tallyflow.jobs.sql.finish.open_pivots import fill_pivots
from tallyflow.jobs.sql.finish.settled_order import with_settled_order
from tallyflow.jobs.sql.finish.typed_tables import JobTable
from tallyflow.jobs.sql.finish.zones import ZoneCheck
from tallyflow.jobs.sql.forms import Form, SplitQuery
from tallyflow.jobs.sql.outputs import Aggregates, Extract
from tallyflow.merge.merging import Merging
from tallyflow.plan.sql import text_readers, tree
from tallyflow.plan.sql.database import connect, quoted_name, quoted_text
from tallyflow.plan.sql.faults import explained
from tallyflow.plan.sql.query import QueryRewriter
from tallyflow.plan.sql.tables import Table
from tallyflow.plan.sql.tree import Node

BATCH_ROWS = 100_000
PLAIN_TYPES = ("int", "float", "double", "decimal", "varchar", "boolean", "date", "timestamp")


def merge(split: SplitQuery, zone: str | None, merging: Merging) -> None:
    """Write the table. Without a `zone`, times are in that of the first table that has one."""
    config = merging.config
    with ExitStack() as stack, _faults_explained():
        spare = Path(stack.enter_context(TemporaryDirectory(dir=merging.folder)))
        paths = {
            name: kind_of(config.jobs[name]).table_to_query(result, spare / name)
            for name, result in merging.upstream.items()
        }
        fields = (field for path in paths.values() for field in pq.read_schema(path))
        zone = zone or next(filter(None, (getattr(f.type, "tz", None) for f in fields)), "UTC")
        tables = [
            JobTable(n, path, config.table_of(n), spare / f"{n}.typed", zone)
            for n, path in paths.items()
        ]
        readable = [str(each.path) for each in tables]
        database = stack.enter_context(_database(merging, readable, spare, zone))
        zone_check = ZoneCheck(database, tree.parse_query(split.sql), zone)
        views = {each.name.lower(): each.view(database) for each in tables}
        for number, form in enumerate(split.forms, 1):
            name = f"{form.use.dataset} (use {number})"
            views[name.lower()] = _table_of(
                form, name, database, merging, spare / f"{number}.use", zone
            )
            form.use.table.update(alias=form.use.alias, **tree.table_named(name))
        database.execute("set lock_configuration = true")
        zone_check.check_inputs([each.name for each in views.values()])
        counter = str(merging.folder)
        stack.callback(text_readers.counters.pop, counter, None)
        result = _result(split, views, database, counter)
        reader = _writable(result).to_arrow_reader(BATCH_ROWS)
        merging.table.write(pa.Table.from_batches([], reader.schema))
        look_alikes = LookAlikes(_text_keys(split, result))
        for batch in reader:
            frame = pl.DataFrame(batch)
            zone_check.check_result(frame)
            merging.table.write(batch)
            look_alikes.add(batch)
        if found := look_alikes.found():
            merging.facts["similar_keys"] = found
        merging.facts["emptied"] = dict(text_readers.counters[counter])


def _table_of(
    form: Form,
    name: str,
    database: duckdb.DuckDBPyConnection,
    merging: Merging,
    spare: Path,
    zone: str,
) -> Table:
    """Make the view of what the scan of one use has stored."""
    ledger = next(each for each in merging.ledgers if each.scan.key == form.scan.key)
    if isinstance(form.scan.output, Extract):
        return extract_table(database, name, ledger, merging.root, spare)
    return groups_table(database, name, form, ledger, merging.root, spare)


def _text_keys(split: SplitQuery, result: duckdb.DuckDBPyRelation) -> list[str]:
    """Return the result's columns of text that have the name of a key which is compared as people see it."""
    outputs = (each.scan.output for each in split.forms if each.scan.reading.trim)
    keys = set[str]()
    for output in outputs:
        keys.update(output.keys if isinstance(output, Aggregates) else ())
    columns = zip(result.columns, map(str, result.types), strict=True)
    return [name for name, found in columns if found == "VARCHAR" and name.lower() in keys]


def _result(
    split: SplitQuery, views: dict[str, Table], database: duckdb.DuckDBPyConnection, counter: str
) -> duckdb.DuckDBPyRelation:
    def values_of(query: Node) -> list[str]:
        rows = database.sql(tree.query_sql(QueryRewriter(views).rewritten(query))).fetchall()
        return [value for (value,) in rows if value is not None]

    fill_pivots(split.rest, values_of, [])
    query = QueryRewriter(views, counter).rewritten(split.rest)
    result = database.sql(tree.query_sql(query))
    if not split.forms:
        return result
    return database.sql(tree.query_sql(with_settled_order(query, len(result.columns))))


@contextmanager
def _faults_explained() -> Iterator[None]:
    try:
        yield
    except duckdb.PermissionException:
        raise TallyError(
            "query: only datasets and other jobs' tables can be read, not files."
        ) from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, OSError) as error:  # Arrow's reader passes DuckDB's errors on as OSError
        if getattr(error, "errno", None):
            raise
        raise TallyError(f"query failed: {explained(error)}") from None


@contextmanager
def _database(
    merging: Merging, readable: list[str], spare: Path, zone: str
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yield DuckDB within the step's cores and memory; it spills to private scratch."""
    # The rest is for Python, the batches in flight and Snakemake's wrappers.
    memory_mb = max(50, (merging.mem_mb - min(1000, merging.mem_mb // 2)) * 2 // 3)
    with merging.scratch() as spill:
        limits = {"threads": merging.threads, "memory_limit": f"{memory_mb}MB"}
        settings = limits | {"temp_directory": str(spill / "spill")}
        folders = [str(spare), *(str(each.store.folder) for each in merging.ledgers)]
        with connect(settings, readable, folders) as database:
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

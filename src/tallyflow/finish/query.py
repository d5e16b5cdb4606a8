"""Runs what is left of a query, in a DuckDB that can reach nothing but its tables."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from tallyflow.finish.database import BATCH_ROWS
from tallyflow.finish.job_tables import JobTable
from tallyflow.finish.means import with_means
from tallyflow.finish.open_pivots import with_filled_pivots
from tallyflow.finish.read_tables import ReadTable
from tallyflow.finish.settled_order import with_settled_order
from tallyflow.finish.tables import Table
from tallyflow.finish.text_checks import require_true_meaning
from tallyflow.finish.zone_check import ZoneCheck
from tallyflow.merge.ledger import Ledger
from tallyflow.plan.bind import Binder
from tallyflow.plan.query_plan import QueryPlan, without_unlisted
from tallyflow.plan.row_scans import named
from tallyflow.plan.sql import text_readers, tree
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.tree import Node

PLAIN_TYPES = ("int", "float", "double", "decimal", "varchar", "boolean", "date", "timestamp")


@dataclass
class QueryFinish:
    """Runs the rest of a query's plan over its reads' stored rows and other jobs' tables."""

    database: DuckDBPyConnection
    plan: QueryPlan
    ledgers: Mapping[str, Ledger]  # by the table of each read
    root: Path
    spare: Path
    zone: str
    job_tables: list[JobTable] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.emptied: dict[str, int] = {}  # the cells that try_cast could not read, by column
        self.reads = {
            read.table: ReadTable(
                self.database, read, self.ledgers[read.table], self.root, self.spare
            )
            for read in self.plan.reads
        }
        self.tables: list[Table] = [read.table for read in self.reads.values()]
        self.tables += (job.table(self.database) for job in self.job_tables)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the result. The first batch is empty, and gives its types."""
        rest = tree.transformed(self.plan.rest, self._with_means)
        rest = without_unlisted(rest, {table.name: list(table.unlisted) for table in self.tables})
        zone_check = ZoneCheck(self.database, self.plan.written, self.zone)
        zone_check.check_inputs([column for table in self.tables for column in table.columns])
        with ExitStack() as stack:
            counter = str(self.spare)
            stack.callback(text_readers.counters.pop, counter, None)
            query = self._typed(with_filled_pivots(rest, self._values_of), counter)
            result = self.database.sql(tree.query_sql(query))
            if self.plan.reads:
                result = self.database.sql(
                    tree.query_sql(with_settled_order(query, len(result.columns)))
                )
            reader = _writable(result).to_arrow_reader(BATCH_ROWS)
            columns = [pa.nulls(0, column.type) for column in reader.schema]
            yield pa.RecordBatch.from_arrays(columns, reader.schema.names)
            for batch in reader:
                zone_check.check_result(batch)
                yield batch
            self.emptied = dict(text_readers.counters[counter])

    def _with_means(self, node: Node) -> Node:
        tables = {table["table_name"] for table in tree.tables_named(node.get("from_table", {}))}
        read = self.reads.get(tables.pop()) if len(tables) == 1 else None
        return with_means(node, read.summed_times) if read else node

    def _values_of(self, query: Node) -> list[str]:
        rows = self.database.sql(tree.query_sql(self._typed(query, ""))).fetchall()
        return [value for (value,) in rows if value is not None]

    def _typed(self, query: Node, counter: str) -> Node:
        """Return the query typed and exact, and make the views that it reads."""
        trims = any(ledger.scan.reading.trim for ledger in self.ledgers.values())
        binder = Binder({t.name.lower(): t.columns for t in self.tables}, self.zone, trims, counter)
        for read in self.plan.reads:
            scanned_as_text = set(map(read.spelling, read.text_columns()))
            for column in self.reads[read.table].table.columns:
                if column.name in scanned_as_text:
                    binder.note_text_use([column])
        with named("query"):
            bound = binder.bind(query)
            require_true_meaning(bound, self.tables, self.zone)
        for table in self.tables:
            table.offer(bound, is_joined=len(self.tables) > 2)
        return bound.query


def _writable(result: DuckDBPyRelation) -> DuckDBPyRelation:
    """Return `result` with a repeated name numbered, and with the types that CSV lacks as text."""
    result, columns = result.project("*"), []
    for name, kind in zip(map(quoted_name, result.columns), result.types, strict=True):
        is_plain = kind.id not in ("interval", "uhugeint") and any(
            p in kind.id for p in PLAIN_TYPES
        )
        columns.append(name if is_plain else f"{name}::varchar as {name}")
    return result.project(", ".join(columns))

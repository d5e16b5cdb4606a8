"""Defines the tables of a query's Finish, whose columns can be offered typed or as they are written."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.plan.bind import BoundQuery, TableColumn
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.sql_types import SqlType
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation
from tallyflow.values.resemblance import Resemblance, resemblance_of
from tallyflow.values.types import ColumnType

BATCH_ROWS = 200_000
LOADED_ROWS = 500_000


@dataclass(frozen=True)
class StoredRows:
    """Holds the query of what is stored for a table, and how many of its input's rows each stands for."""

    database: DuckDBPyConnection
    sql: str
    count_sql: str = "1"


@dataclass(eq=False)
class ViewColumn(TableColumn):
    """Reads a stored column. Facts that need a pass over its text are found when first asked for."""

    name: str
    sql_type: SqlType
    column_type: ColumnType
    notation: Notation
    rows: StoredRows
    value_sql: str
    written_sql: str | None = None  # if it has a text of its own
    unstored_stray: str = ""  # a cell that has made it text, and that a condition may have left out

    @property
    def text_sql(self) -> str:
        return self.written_sql or f"({self.value_sql})::varchar"

    def type(self) -> ColumnType:
        return self.column_type

    def is_spelt_by_its_values(self) -> bool:
        return not self.written_sql or self._is_spelt

    def number_type(self) -> ColumnType:
        self.require_no_doubt()
        return self._number_type

    def has_offsets(self) -> bool:
        return self._has_offsets

    def stray(self) -> str:
        """Return a cell that keeps the column from being one of numbers or times."""
        return self.resemblance.stray or self.unstored_stray

    def require_no_doubt(self) -> None:
        if self.column_type.doubt:
            raise TallyError(self.column_type.doubt)

    @cached_property
    def _is_spelt(self) -> bool:
        differs = f"{self.written_sql} is distinct from ({self.value_sql})::varchar"
        return not self.rows.database.sql(
            f"select 1 from ({self.rows.sql}) where {differs} limit 1"
        ).fetchall()

    @cached_property
    def _number_type(self) -> ColumnType:
        types = (inference.number_type(cells.numbers()[0]) for cells in self._cells())
        return reduce(ColumnType.join, types, ColumnType("integer"))

    @cached_property
    def _has_offsets(self) -> bool:
        return any(inference.time_type(cells).kind == "timestamptz" for cells in self._cells())

    @cached_property
    def resemblance(self) -> Resemblance:
        parts = (resemblance_of(*batch.columns) for batch in self._batches())
        return reduce(Resemblance.join, parts, Resemblance())

    def _cells(self) -> Iterator[Cells]:
        return (
            Cells.of(Text.from_arrow(b.column(0)), self.name, self.notation)
            for b in self._batches()
        )

    def _batches(self) -> pa.RecordBatchReader:
        count = f"({self.rows.count_sql})::bigint"
        query = f"select {self.text_sql}, {count} from ({self.rows.sql}) where {count} > 0"
        return self.rows.database.sql(query).to_arrow_reader(BATCH_ROWS)


@dataclass(frozen=True)
class Table:
    """Holds a table that a query can name: its stored rows and its columns."""

    name: str
    rows: StoredRows
    columns: list[ViewColumn]
    unlisted: Collection[str] = ()  # the columns that can be named, but that a star leaves out

    def offer(self, query: BoundQuery, is_joined: bool) -> None:
        """Create the table in DuckDB, with each column in the form that the query has chosen."""
        items = []
        for column in self.columns:
            sql = column.text_sql if column in query.as_text else column.value_sql
            if column in query.widened and column not in query.as_text:
                sql = f"({sql})::{query.widened[column].name}"
            items.append(f"{sql} as {quoted_name(column.name)}")
        view = f"select {', '.join(items) or 0} from ({self.rows.sql})"
        database, name = self.rows.database, quoted_name(self.name)
        # To order many joins, DuckDB needs the counts of distinct keys that only its own tables have.
        first_rows = f"select count(*) from (select 1 from ({view}) limit {LOADED_ROWS})"
        is_loaded = is_joined and database.sql(first_rows).fetchall() < [(LOADED_ROWS,)]
        database.execute(f"create or replace {'table' if is_loaded else 'view'} {name} as {view}")

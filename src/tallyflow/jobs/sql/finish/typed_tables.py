"""Gives a query another job's table with each column in its type."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.jobs.sql.finish.stored_parts import parquet_files
from tallyflow.jobs.sql.spelling import is_spelt_as
from tallyflow.kernels.text import Text
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.row_query import column_type_for
from tallyflow.plan.sql.scope import SqlType, TableColumn
from tallyflow.plan.sql.tables import Table, written_name
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation, as_people_see_it
from tallyflow.values.description import Description
from tallyflow.values.nested import nested_type
from tallyflow.values.numbers import doubt_beside_a_comma
from tallyflow.values.typed_arrays import typed_array
from tallyflow.values.types import NUMERIC, TEMPORAL, TEXT, ColumnType, Side, TextOrder

BATCH_ROWS = 200_000


class ViewColumn(TableColumn):
    """A column of a view. What only its text can tell is found when it is first asked for."""

    def __init__(
        self,
        name: str,
        seen: SqlType,
        found: ColumnType,
        notation: Notation,
        texts: Callable[[], Iterator[Text]],
    ) -> None:
        self.name, self.seen, self.found, self.notation, self.texts = (
            name,
            seen,
            found,
            notation,
            texts,
        )

    def type(self) -> ColumnType:
        return self.found

    def sql_type(self) -> SqlType:
        return self.seen

    def as_written(self) -> None:
        return None

    def most_digits(self) -> int | None:
        return (
            (self.found.digits + self.found.places or None) if self.found.is_exact_number else None
        )

    def number_type(self) -> ColumnType:
        self._require_no_doubt()
        return self._number_type

    def misleading_order(self, side: Side) -> ColumnType | None:
        self._require_no_doubt()
        if self.found.declared or not self._order.misleads(side):
            return None
        return replace(self.found, order=self._order)

    def _require_no_doubt(self) -> None:
        if self.found.doubt:
            raise TallyError(self.found.doubt)

    @cached_property
    def _number_type(self) -> ColumnType:
        numbers = (Cells.of(text, self.name, self.notation).numbers()[0] for text in self.texts())
        return reduce(ColumnType.join, map(inference.number_type, numbers), ColumnType("integer"))

    @cached_property
    def _order(self) -> TextOrder:
        return reduce(TextOrder.join, map(inference.order_of, self.texts()), TextOrder())


def table_of_view(
    database: DuckDBPyConnection,
    name: str,
    query: str,
    respelt: list[str],
    known: dict[str, tuple[ColumnType, Notation]],
) -> Table:
    """Make a view and its twin from `query`, which also gives the text of the `respelt` columns."""
    twin, hidden = (
        quoted_name(written_name(name)),
        [quoted_name(written_name(each)) for each in respelt],
    )
    database.execute(f"create view {twin} as {query}")
    without = f" exclude ({', '.join(hidden)})" if hidden else ""
    database.execute(f"create view {quoted_name(name)} as select *{without} from {twin}")
    relation, columns = database.sql(f"from {quoted_name(name)}"), list[TableColumn]()
    for column, stored in zip(relation.columns, relation.types, strict=True):
        seen = SqlType(str(stored))
        found, notation = known.get(column) or (column_type_for(seen), Notation())
        columns.append(
            ViewColumn(column, seen, found, notation, partial(_texts, database, name, column))
        )
    return Table(name, columns, respelt)


def _texts(database: DuckDBPyConnection, view: str, column: str) -> Iterator[Text]:
    values = database.sql(f"select {quoted_name(column)}::varchar from {quoted_name(view)}")
    return (Text.from_arrow(batch.column(0)) for batch in values.to_arrow_reader(BATCH_ROWS))


class JobTable:
    """A job's table keeps its keys and cells as they were written; here they are read."""

    def __init__(self, name: str, path: Path, dataset: Dataset, spare: Path, zone: str) -> None:
        """Settle the table's types. `dataset` says how to read it, and a typed copy may go to `spare`."""
        self.name, self.path, self.dataset, self.zone = name, path, dataset, zone
        self.schema = pq.read_schema(path)
        self.description = Description.of(self.schema)
        self.types = {column: self._settled(column) for column in self.description.types}
        self.respelt: list[str] = []
        is_untrimmed = dataset.trims and any(map(self._has_padding, self.types))
        if is_untrimmed or any(not each.is_text for each in self.types.values()):
            self._write_typed(spare)
            self.path = spare

    def view(self, database: DuckDBPyConnection) -> Table:
        nested = [name for name, found in self.types.items() if found.is_nested]
        columns = [f"{self._value_sql(name)} as {quoted_name(name)}" for name in self.schema.names]
        columns += (quoted_name(written_name(name)) for name in self.respelt)
        columns += (f"{quoted_name(name)} as {quoted_name(written_name(name))}" for name in nested)
        query = f"select {', '.join(columns)} from {parquet_files([self.path])}"
        known = {name: (found, self._notation(name, found)) for name, found in self.types.items()}
        return table_of_view(database, self.name, query, self.respelt + nested, known)

    def _value_sql(self, name: str) -> str:
        found, column = self.types.get(name, TEXT), quoted_name(name)
        if found.is_nested:
            return read_json_sql(column, found)
        return f"{column}::HUGEINT" if found.sql == "HUGEINT" else column

    def _notation(self, column: str, found: ColumnType | None) -> Notation:
        patterns = self.description.patterns.get(column, ())
        if found and found.plain:
            return Notation(".", patterns=patterns)
        dataset = self.dataset
        return Notation(
            dataset.decimal_mark, dataset.thousands, self.description.commas_likely, patterns
        )

    def _batches(self, column: str) -> Iterator[Text]:
        batches = pq.ParquetFile(self.path).iter_batches(BATCH_ROWS, columns=[column])
        return (Text.from_arrow(batch.column(column)) for batch in batches)

    def _has_padding(self, column: str) -> bool:
        return any(not each.equals(as_people_see_it(each)) for each in self._batches(column))

    def _settled(self, column: str) -> ColumnType:
        """Return the type that is handed on, or else that of the values. One in doubt stays text."""
        found = self.description.types[column]
        notation = self._notation(column, found)
        if found is None:
            found = ColumnType()
            for text in self._batches(column):
                found = found.join(inference.type_of(Cells.of(text, column, notation), found))
        if self.description.holds_json and found.kind == "text" and not found.declared:
            types = (nested_type(text) or TEXT for text in self._batches(column))
            nested = reduce(ColumnType.join, types, ColumnType())
            found = nested if nested.is_nested else found
        doubt = found.doubt or self._doubt_beside_a_comma(column, found, notation)
        return (
            replace(TEXT, doubt=doubt)
            if doubt and found.kind in NUMERIC
            else replace(found, doubt="")
        )

    def _doubt_beside_a_comma(self, column: str, found: ColumnType, notation: Notation) -> str:
        comma, reader = self.description.decimal_comma, notation.number_reader(column)
        if comma and found.kind in NUMERIC and found.places >= 3:
            for text in self._batches(column):
                reader.read(text)
        return reader.maybe_thousands and doubt_beside_a_comma(
            column, reader.maybe_thousands, comma, "its dataset"
        )

    def _write_typed(self, target: Path) -> None:
        """Write the table with its columns typed, and beside them their text."""
        typed = [name for name, found in self.types.items() if not found.is_text]
        respelt, writer = set[str](), None
        empty = pa.RecordBatch.from_arrays(
            [pa.nulls(0, each.type) for each in self.schema], schema=self.schema
        )
        for batch in self._all_batches(empty):
            arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in self.types:
                text = Text.from_arrow(arrays[name])
                text = as_people_see_it(text) if self.dataset.trims else text
                arrays[name] = self._typed(name, text)
                if name in typed:
                    arrays[written_name(name)] = text.to_arrow(empty_as_null=True)
                    if not is_spelt_as(arrays[name], self.types[name], arrays[written_name(name)]):
                        respelt.add(name)
            table = pa.Table.from_arrays(list(arrays.values()), list(arrays))
            writer = writer or pq.ParquetWriter(target, table.schema, compression="lz4")
            writer.write_table(table)
        assert writer
        writer.close()
        self.respelt = [name for name in typed if name in respelt]

    def _all_batches(self, first: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        yield first
        yield from pq.ParquetFile(self.path).iter_batches(BATCH_ROWS)

    def _typed(self, column: str, text: Text) -> pa.Array:
        found = self.types[column]
        if found.is_text:
            return text.to_arrow(empty_as_null=normalize_name(column) != "line")
        cells = Cells.of(text, column, self._notation(column, found))
        if (
            found.kind == "float" and found.plain
        ):  # with inf and nan, which are no numbers in a file
            return text.to_arrow(empty_as_null=True).cast(pa.float64())
        if found.kind in TEMPORAL and (unfit := cells.times().bad) is not None and unfit.any():
            raise TallyError(f"{column} {text[unfit].shown(0)!r} in {self.name} is not a time.")
        return typed_array(cells, found, self.zone)

"""Gives a query another job's table with each column in its type."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.errors import TallyError
from tallyflow.finish.stored_parts import FROM_MICROS, parquet_files
from tallyflow.finish.tables import StoredRows, Table, ViewColumn
from tallyflow.kernels.text import Text
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.nested_values import read_json_sql
from tallyflow.plan.sql.sql_types import SqlType
from tallyflow.values import inference
from tallyflow.values.cells import Cells, Notation, as_people_see_it
from tallyflow.values.description import Description
from tallyflow.values.nested import nested_type
from tallyflow.values.numbers import doubt_beside_a_comma
from tallyflow.values.typed_arrays import typed_array
from tallyflow.values.types import BLANK, NUMERIC, TEMPORAL, TEXT, ColumnType

BATCH_ROWS = 200_000


class JobTable:
    """Reads another job's table, and types the columns that it keeps as written text."""

    def __init__(self, name: str, path: Path, dataset: Dataset, spare: Path, zone: str) -> None:
        """Settle the table's types. `dataset` says how to read it, and a typed copy may go to `spare`."""
        self.name, self.path, self.dataset, self.zone = name, path, dataset, zone
        self.schema = pq.read_schema(path)
        self.description = Description.of(self.schema)
        self.types = {column: self._settled(column) for column in self.description.types}
        typed = (column for column, column_type in self.types.items() if not column_type.is_text)
        self.texts = {column: f"tallyflow text {number}" for number, column in enumerate(typed)}
        is_untrimmed = dataset.trims and any(map(self._has_padding, self.types))
        if is_untrimmed or self.texts:
            self._write_typed(spare)
            self.path = spare

    def table(self, database: DuckDBPyConnection) -> Table:
        rows, names = StoredRows(database, f"from {parquet_files([self.path])}"), self.schema.names
        values, columns = list(map(self._value_sql, names)), []
        sql_types = database.sql(f"select {', '.join(values)} {rows.sql}").types
        for name, value, sql_type in zip(
            names, values, map(SqlType, map(str, sql_types)), strict=True
        ):
            column_type = self.types.get(name) or sql_type.column_type()
            text = name if column_type.is_nested else self.texts.get(name)
            notation = self._notation(name, column_type) if name in self.types else Notation()
            columns.append(
                ViewColumn(
                    name, sql_type, column_type, notation, rows, value, text and quoted_name(text)
                )
            )
        return Table(self.name, rows, columns)

    def _value_sql(self, name: str) -> str:
        column_type, column = self.types.get(name, TEXT), quoted_name(name)
        if column_type.is_nested:
            return read_json_sql(column, column_type)
        if column_type.kind == "duration":  # which Parquet stores as a count
            return FROM_MICROS["duration"].format(column)
        return f"{column}::HUGEINT" if column_type.sql == "HUGEINT" else column

    def _notation(self, column: str, column_type: ColumnType | None) -> Notation:
        patterns = self.description.patterns.get(column, ())
        if column_type and column_type.plain:
            return Notation(".", patterns=patterns)
        dataset = self.dataset
        return Notation(
            dataset.decimal_mark, dataset.thousands, self.description.commas_likely, patterns
        )

    def _batches(self, column: str) -> Iterator[Text]:
        batches = pq.ParquetFile(self.path).iter_batches(BATCH_ROWS, columns=[column])
        return (Text.from_arrow(batch.column(column)) for batch in batches)

    def _has_padding(self, column: str) -> bool:
        return any(not text.equals(as_people_see_it(text)) for text in self._batches(column))

    def _settled(self, column: str) -> ColumnType:
        """Return the type that the table states, or else that of the values. A column in doubt stays text."""
        column_type = self.description.types[column]
        notation = self._notation(column, column_type)
        if column_type is None:
            column_type = ColumnType()
            for text in self._batches(column):
                column_type = column_type.join(
                    inference.type_of(Cells.of(text, column, notation), column_type)
                )
        if self.description.holds_json and column_type.kind == "text" and not column_type.declared:
            cells = (Cells.of(text, column, notation) for text in self._batches(column))
            nested = reduce(ColumnType.join, (nested_type(part) or TEXT for part in cells), BLANK)
            column_type = nested if nested.is_nested or nested.is_mixed else column_type
        if (
            column_type.kind in TEMPORAL
            and column_type.is_far
            and any(self._unread_times(column, notation))
        ):
            return TEXT  # as Parquet's year 1, which no text is read as
        doubt = column_type.doubt or self._doubt_beside_a_comma(column, column_type, notation)
        return (
            replace(TEXT, doubt=doubt)
            if doubt and column_type.kind in NUMERIC
            else replace(column_type, doubt="")
        )

    def _unread_times(self, column: str, notation: Notation) -> Iterator[bool]:
        for text in self._batches(column):
            unfit = Cells.of(text, column, notation).times().bad
            yield unfit is not None and bool(unfit.any())

    def _doubt_beside_a_comma(
        self, column: str, column_type: ColumnType, notation: Notation
    ) -> str:
        comma, reader = self.description.decimal_comma, notation.number_reader(column)
        if comma and column_type.kind in NUMERIC and column_type.places >= 3:
            for text in self._batches(column):
                reader.read(text)
        return reader.maybe_thousands and doubt_beside_a_comma(
            column, reader.maybe_thousands, comma, "its dataset"
        )

    def _write_typed(self, target: Path) -> None:
        """Write the table with its columns typed, and beside them their text."""
        writer = None
        empty = pa.RecordBatch.from_arrays(
            [pa.nulls(0, field.type) for field in self.schema], schema=self.schema
        )
        for batch in self._all_batches(empty):
            arrays = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in self.types:
                text = Text.from_arrow(arrays[name])
                text = as_people_see_it(text) if self.dataset.trims else text
                arrays[name] = self._typed(name, text)
                if name in self.texts:
                    arrays[self.texts[name]] = text.to_arrow(empty_as_null=True)
            table = pa.Table.from_arrays(list(arrays.values()), list(arrays))
            writer = writer or pq.ParquetWriter(target, table.schema, compression="lz4")
            writer.write_table(table)
        assert writer
        writer.close()

    def _all_batches(self, first: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        yield first
        yield from pq.ParquetFile(self.path).iter_batches(BATCH_ROWS)

    def _typed(self, column: str, text: Text) -> pa.Array:
        column_type = self.types[column]
        if column_type.is_text:
            return text.to_arrow(empty_as_null=normalize_name(column) != "line")
        cells = Cells.of(text, column, self._notation(column, column_type))
        if (
            column_type.kind in TEMPORAL
            and (unfit := cells.times().bad) is not None
            and unfit.any()
        ):
            raise TallyError(f"{column} {text[unfit].shown(0)!r} in {self.name} is not a time.")
        return typed_array(cells, column_type, self.zone)

"""Writes tables: typed in Parquet, and in CSV that a spreadsheet will not run."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import IO, Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types

from tallyflow.kernels.codes import CSV_BARE, CSV_GUARDED, CSV_QUOTED
from tallyflow.kernels.csv_writing import csv_lines
from tallyflow.kernels.text import Text
from tallyflow.store.partials import Reject
from tallyflow.values.description import Description
from tallyflow.values.spelling import spelt
from tallyflow.wording import printable

LISTED_AT_ONCE = 20_000
SPELT_AT_ONCE = 1 << 20  # bytes of a table, so that their text stays in the processor's cache
SPELT_FOR_A_COLUMN = 1 << 14  # the fewest bytes that outweigh a column's fixed cost
DICTIONARY_BYTES = 1 << 16  # soon given up on, for a column whose values all differ


class CsvFile:
    """Writes lines of CSV. Unless it is `verbatim`, text that a spreadsheet would run gets an apostrophe."""

    def __init__(self, file: IO[bytes], verbatim: bool = False) -> None:
        self.file, self.guarded_cells = file, 0
        self._of_text = CSV_QUOTED if verbatim else CSV_GUARDED

    def write_header(self, names: Sequence[str]) -> None:
        self._write([Text.of([name]) for name in names], [True] * len(names), quote_empty=True)

    def write_rows(self, columns: Sequence[Text], is_text: Sequence[bool]) -> None:
        # An empty cell is written bare, unless the row would then be an empty line.
        self._write(columns, is_text, quote_empty=len(columns) == 1)

    def write_table(self, table: pa.Table) -> None:
        is_text = [_is_text(column_type) for column_type in table.schema.types]
        bytes_at_once = max(SPELT_AT_ONCE, SPELT_FOR_A_COLUMN * table.num_columns)
        rows_at_once = 1 + len(table) * bytes_at_once // (table.nbytes + 1)
        for batch in table.to_batches(rows_at_once):
            self.write_rows(list(map(spelt, table.column_names, batch.columns)), is_text)

    def _write(self, columns: Sequence[Text], is_text: Sequence[bool], quote_empty: bool) -> None:
        treatments = [self._of_text if text else CSV_BARE for text in is_text]
        lines, guarded = csv_lines(columns, treatments, quote_empty)
        self.file.write(lines)
        self.guarded_cells += guarded


def _is_text(column_type: pa.DataType) -> bool:
    if types.is_dictionary(column_type):
        return _is_text(column_type.value_type)
    return column_type in (pa.string(), pa.large_string(), pa.string_view())


def _stored_type(column_type: pa.DataType) -> pa.DataType:
    """Return a column's type in table.parquet, which is the same whichever layout it came in."""
    if types.is_dictionary(column_type):
        values = _stored_type(column_type.value_type)
        return pa.dictionary(pa.uint32(), values) if _is_text(values) else values
    if _is_text(column_type):
        return pa.large_string()
    if types.is_decimal(column_type):
        return pa.decimal128(column_type.precision, column_type.scale)
    if types.is_timestamp(column_type) and column_type.unit == "s":
        return pa.timestamp("ms", column_type.tz)
    return column_type


def _as_stored(table: pa.Table | pa.RecordBatch) -> pa.Table:
    columns = [
        column if (stored := _stored_type(column.type)) == column.type else column.cast(stored)
        for column in table.columns
    ]
    return pa.Table.from_arrays(columns, table.column_names)


def write_listing(path: Path, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file from Python values."""
    cells = (["" if value is None else printable(str(value)) for value in row] for row in rows)
    with path.open("wb") as file:
        listing = CsvFile(file)
        listing.write_header(names)
        while batch := list(islice(cells, LISTED_AT_ONCE)):
            listing.write_rows(list(map(Text.of, zip(*batch, strict=True))), [True] * len(names))


def write_rejects(path: Path, rejects: Iterable[tuple[str, Reject]]) -> None:
    write_listing(path, ["file", "line", "reason", "text"], ((f, *reject) for f, reject in rejects))


class TableWriter:
    """Writes table.csv and table.parquet, a batch at a time. The first batch, even if empty, sets the types."""

    def __init__(self, folder: Path, verbatim: bool = False) -> None:
        self.folder, self.verbatim = folder, verbatim
        self.csv = CsvFile((folder / "table.csv").open("wb"), verbatim)
        self.rows, self.metadata = 0, dict[bytes, bytes]()
        self.parquet: pq.ParquetWriter | None = None

    def describe(self, description: Description) -> None:
        """Say what the columns of text mean, before the first batch."""
        self.metadata = description.metadata()

    def write(
        self, table: pa.Table | pa.RecordBatch, csv_text: Mapping[str, pa.Array] | None = None
    ) -> None:
        """Write a batch. `csv_text` holds the CSV text of columns for which the usual text will not do."""
        table, csv_text = _as_stored(table), csv_text or {}
        names = table.column_names
        if self.parquet is None:
            self.csv.write_header(names)
        shown = [
            csv_text.get(name, column) for name, column in zip(names, table.columns, strict=True)
        ]
        self.csv.write_table(pa.Table.from_arrays(shown, names))
        self.parquet = self.parquet or pq.ParquetWriter(
            self.folder / "table.parquet",
            table.schema.with_metadata(self.metadata),
            dictionary_pagesize_limit=DICTIONARY_BYTES,
        )
        self.parquet.write_table(table)
        self.rows += len(table)

    def write_bare(self, name: str, table: pa.Table) -> None:
        """Write a further CSV file, without a header."""
        with (self.folder / name).open("wb") as file:
            CsvFile(file, self.verbatim).write_table(_as_stored(table))

    def write_listing(self, name: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        write_listing(self.folder / name, names, rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        with self.csv.file:
            if self.parquet:
                self.parquet.close()

"""Turns the stored rows of one scan into the files of an exported table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection
from xxhash import xxh3_128

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.export import Export
from tallyflow.errors import TallyError
from tallyflow.finish.database import batch_rows, batches_of
from tallyflow.finish.placed_rows import PlacedColumn, PlacedRows
from tallyflow.jobs.export.partitions import MOST_FOLDERS, folder_of, partitions
from tallyflow.kernels.text import Text
from tallyflow.plan.nodes import LINE
from tallyflow.plan.sql.database import quoted_text
from tallyflow.plan.versions import all_code
from tallyflow.scan.parquet_parts import DICTIONARY_BYTES
from tallyflow.sources.path_columns import LINE_NUMBER
from tallyflow.store.export_folder import ExportedFile, ExportFolder
from tallyflow.store.files import digest
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.types import CLOCKS
from tallyflow.wording import free_name, printable

CELLS_AT_ONCE = 16 << 20
BYTES_AT_ONCE = 256 << 20


class ExportedTable:
    """Writes files that each have the rows of one partition from a fixed span of one input's lines.

    So a corrected row changes one file, and a new input changes none.
    """

    def __init__(
        self, job: Export, rows: PlacedRows, folder: ExportFolder, has_origin: bool
    ) -> None:
        """Prepare the table. Unless it `has_origin`, its rows are another job's, and tell no file."""
        self.rows, self.folder, self.zone = rows, folder, job.timezone
        wanted = [*(job.select or rows.listed.values()), *job.partition_by]
        self.columns = {normalize_name(name): rows.column(name) for name in wanted}
        for column in self.columns.values():
            column.require_no_doubt()
        self.names = [column.name for column in self.columns.values()]
        self.partitioning = [rows.column(name) for name in job.partition_by]
        for column in (column for column in self.partitioning if column.type.is_nested):
            raise TallyError(
                f"partition_by: {column.name} holds lists or objects. Derive a part of it."
            )
        self.origin = {
            name: free_name(f"source_{name}", self.names) if name in rows.listed else name
            for name in ("file", LINE_NUMBER)
            if has_origin and (name in rows.listed or name not in self.columns)
        }
        if len(self.names) + len(self.origin) == len(self.partitioning):
            raise TallyError("partition_by: names every column. Leave one for the files.")
        self.items = ", ".join([*map(_exported_sql, self.columns.values()), LINE])
        self.span = 1 << (CELLS_AT_ONCE // max(8, len(self.names))).bit_length() - 1  # in lines
        self.batch_rows = batch_rows(rows.ledger, len(self.names))
        types = [column.sql_type for column in self.columns.values()]
        layout = self.names, types, self.origin, job.partition_by, self.zone
        self._settings = digest(rows.ledger.scan.key, layout, all_code())

    def made_from(self, number: int) -> str:
        """Return a digest of all that decides the files of an entry."""
        return digest(self._settings, self.rows.entries[number][1].name)

    def folders_of(self, database: DuckDBPyConnection, numbers: list[int]) -> set[str]:
        """Return the partitions of the numbered entries' rows, up to one more than are allowed."""
        if not (self.partitioning and numbers):
            return set()
        items = ", ".join(map(_exported_sql, self.partitioning))
        query = (
            f"select distinct {items} from ({self.rows.sql_of(numbers)}) limit {MOST_FOLDERS + 1}"
        )
        columns = (column.to_pylist() for column in database.sql(query).to_arrow_table().columns)
        names = [column.name for column in self.partitioning]
        return {folder_of(names, values) for values in zip(*columns, strict=True)}

    def write(self, database: DuckDBPyConnection, number: int) -> list[ExportedFile]:
        """Put the files of one entry aside. Any thread may call this."""
        path, files = printable(self.rows.entries[number][0].path), list[ExportedFile]()
        partitioning = [column.name for column in self.partitioning]
        with database.cursor() as cursor:
            cursor.execute(f"set session TimeZone = {quoted_text(self.zone)}")
            query = f"select {self.items} from ({self.rows.sql_of([number])})"
            for turn, span in enumerate(self._spans(batches_of(cursor, query, self.batch_rows))):
                for folder, rows in partitions(self._named(span), partitioning):
                    files.append(self._put_aside(self._with_path(rows, path), folder, (path, turn)))
        return files

    def write_empty(self, database: DuckDBPyConnection) -> ExportedFile:
        """Put aside a file without rows, from which a reader can take the columns."""
        query = f"select {self.items} from ({self.rows.sql_of([])})"
        nothing = pa.Table.from_batches(batches_of(database, query, 1))
        return self._put_aside(self._with_path(self._named(nothing), ""), "", ())

    def _spans(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
        """Gather the rows, which come in the order of their lines, into a table for each span."""
        held, size, current = list[pa.RecordBatch](), 0, 0
        for batch in batches:
            while len(batch):
                spans = np.from_dlpack(batch.columns[-1]) // self.span
                if held and (spans[0] != current or size > BYTES_AT_ONCE):
                    yield pa.Table.from_batches(held)
                    held, size = [], 0
                current = spans[0]
                within = int(np.searchsorted(spans, current, "right"))
                held.append(batch[:within])
                size, batch = size + held[-1].nbytes, batch[within:]
        if held:
            yield pa.Table.from_batches(held)

    def _named(self, rows: pa.Table) -> pa.Table:
        *columns, lines = rows.combine_chunks().columns
        table = pa.Table.from_arrays(columns, self.names)
        name = self.origin.get(LINE_NUMBER)
        return table.append_column(name, lines) if name else table

    def _with_path(self, rows: pa.Table, path: str) -> pa.Table:
        if "file" not in self.origin:
            return rows
        zeros = fixed_array(pa.int32(), np.zeros(len(rows), np.int32))
        paths = pa.DictionaryArray.from_arrays(zeros, Text.of([path]).to_arrow())
        return rows.add_column(
            rows.num_columns - (LINE_NUMBER in self.origin), self.origin["file"], paths
        )

    def _put_aside(self, rows: pa.Table, folder: str, origin: object) -> ExportedFile:
        sink = pa.BufferOutputStream()
        pq.write_table(
            rows,
            sink,
            use_dictionary=[
                own.name for own in rows.schema if _is_text(own.type) or own.type == pa.date32()
            ],
            write_statistics=[own.name for own in rows.schema if not _is_text(own.type)],
            dictionary_pagesize_limit=DICTIONARY_BYTES,
            store_schema=False,
            store_decimal_as_integer=True,
        )
        content, hashed = memoryview(sink.getvalue()), xxh3_128(digest(folder, origin).encode())
        hashed.update(content)
        file = ExportedFile(f"{folder}part-{hashed.hexdigest()}.parquet", len(content), len(rows))
        self.folder.put_aside(file, content)
        return file


def _exported_sql(column: PlacedColumn) -> str:
    """Return the column in a type that Spark reads too. It has none for clocks, nanoseconds and UUIDs."""
    kind = column.type
    if kind.kind in CLOCKS or kind.in_nanos or (kind.cast and not kind.is_nested):
        return column.text_sql
    if column.sql_type == "HUGEINT":
        return f"({column.value_sql})::decimal(38,0)"
    return column.value_sql


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(kind) or kind == pa.string())

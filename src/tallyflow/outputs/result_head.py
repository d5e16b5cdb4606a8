"""Takes the first rows and columns of a result's table, for showing it."""

import re

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.values.spelling import labels
from tallyflow.wording import counted

SHOWN_ROWS = 10
SHOWN_COLUMNS = 30
ZEROS_PAST_CENTS = r"(\.\d\d\d*?)0+$"


def head_size(table: pq.ParquetFile) -> str:
    """Return how much of the table its head is, in words."""
    rows, columns = table.metadata.num_rows, len(table.schema_arrow)
    size = counted(rows, "row")
    if rows > SHOWN_ROWS:
        size = f"the first {SHOWN_ROWS} of {size}"
    if columns > SHOWN_COLUMNS:
        size += f", and the first {SHOWN_COLUMNS} of {counted(columns, 'column')}"
    return size


def head_cells(table: pq.ParquetFile) -> dict[str, list[str]]:
    """Return the head's cells by column, with their exact values."""
    names = table.schema_arrow.names[:SHOWN_COLUMNS]
    batch = next(table.iter_batches(SHOWN_ROWS, columns=names), None)
    return {name: _cells(name, batch.column(name)) if batch else [] for name in names}


def _cells(name: str, column: pa.Array) -> list[str]:
    cells = labels(name, column)
    if pa.types.is_decimal(column.type):
        return [re.sub(ZEROS_PAST_CENTS, r"\1", cell) for cell in cells]
    return cells

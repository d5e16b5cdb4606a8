"""Shows a table as aligned text."""

from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.console import escaped
from tallyflow.errors import shorten
from tallyflow.outputs.result_head import head_cells, head_size
from tallyflow.values.arrow_columns import is_number

WIDEST_CELL = 40


def result_text(name: str, parquet: pa.Buffer, warnings: list[str]) -> str:
    """Return a result's size, the head of its table and its warnings."""
    table = pq.ParquetFile(pa.BufferReader(parquet))
    columns = head_cells(table)
    types = {column: table.schema_arrow.field(column).type for column in columns}
    rows = [
        [shorten(cell, WIDEST_CELL) for cell in row] for row in zip(*columns.values(), strict=True)
    ]
    notes = (f"! {escaped(warning)}" for warning in warnings)
    return "\n".join([f"Result of {name}: {head_size(table)}", *aligned_lines(types, rows), *notes])


def aligned_lines(
    types: Mapping[str, pa.DataType], rows: Sequence[Sequence[str | None]]
) -> list[str]:
    """Return a line for the columns' names and one for each row, with numbers to the right."""
    cells = [list(map(_on_one_line, row)) for row in [list(types), *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if is_number(column_type) else str.ljust for column_type in types.values()]
    return [
        "  ".join(
            pad(cell, width) for cell, pad, width in zip(row, pads, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


def _on_one_line(cell: str | None) -> str:
    return escaped(cell or "").replace("\n", "\\n").replace("\t", "\\t")

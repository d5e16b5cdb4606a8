"""Shows a result in a notebook: its warnings, the head of its table and its plot."""

import base64
import html
import re

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.console import escaped
from tallyflow.errors import shorten
from tallyflow.values.spelling import labels
from tallyflow.wording import counted

SHOWN_ROWS = 10
SHOWN_COLUMNS = 30
PLOT_WIDTH = 720  # pixels
ZEROS_PAST_CENTS = r"(\.\d\d\d*?)0+$"
NO_MATH = "tex2jax_ignore mathjax_ignore"  # or Jupyter would typeset the text between two `$`


def result_html(title: str, parquet: pa.Buffer, warnings: list[str], png: bytes) -> str:
    """Return the HTML. It has the table's exact values, and reads only its first rows."""
    table = pq.ParquetFile(pa.BufferReader(parquet))
    parts = [f"<p><strong>{_text(title)}</strong>: {_size(table)}</p>"]
    if warnings:
        items = "".join(f"<li>{_text(each)}</li>" for each in warnings)
        parts.append(f'<ul style="border-left: 3px solid #D55E00">{items}</ul>')
    parts.append(_head(table))
    if png:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img src="{source}" alt="Plot of {_text(title)}" width="{PLOT_WIDTH}">')
    return f'<div class="{NO_MATH}">{"".join(parts)}</div>'


def _size(table: pq.ParquetFile) -> str:
    rows, columns = table.metadata.num_rows, len(table.schema_arrow)
    size = counted(rows, "row")
    if rows > SHOWN_ROWS:
        size = f"the first {SHOWN_ROWS} of {size}"
    if columns > SHOWN_COLUMNS:
        size += f", and the first {SHOWN_COLUMNS} of {counted(columns, 'column')}"
    return size


def _head(table: pq.ParquetFile) -> str:
    names = table.schema_arrow.names[:SHOWN_COLUMNS]
    batch = next(table.iter_batches(SHOWN_ROWS, columns=names), None)
    columns = [_cells(name, batch.column(name)) for name in names] if batch else []
    body = "".join(_row("td", list(cells)) for cells in zip(*columns, strict=True))
    return f"<table><thead>{_row('th', names)}</thead><tbody>{body}</tbody></table>"


def _cells(name: str, column: pa.Array) -> list[str]:
    cells = labels(name, column)
    if pa.types.is_decimal(column.type):
        return [re.sub(ZEROS_PAST_CENTS, r"\1", cell) for cell in cells]
    return cells


def _row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(shorten(each))}</{tag}>' for each in cells)}</tr>"


def _text(text: str) -> str:
    return html.escape(escaped(text))

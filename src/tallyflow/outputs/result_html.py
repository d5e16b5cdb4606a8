"""Shows a result in a notebook: its warnings, the head of its table and its plot."""

import base64
import html

import pyarrow as pa
import pyarrow.parquet as pq

from tallyflow.console import escaped
from tallyflow.errors import shorten
from tallyflow.outputs.result_head import head_cells, head_size

PLOT_WIDTH = 720  # pixels
NO_MATH = "tex2jax_ignore mathjax_ignore"  # or Jupyter would typeset the text between two `$`


def result_html(title: str, parquet: pa.Buffer, warnings: list[str], png: bytes) -> str:
    """Return the HTML. It has the table's exact values, and reads only its first rows."""
    table = pq.ParquetFile(pa.BufferReader(parquet))
    parts = [f"<p><strong>{_text(title)}</strong>: {head_size(table)}</p>"]
    if warnings:
        items = "".join(f"<li>{_text(warning)}</li>" for warning in warnings)
        parts.append(f'<ul style="border-left: 3px solid #D55E00">{items}</ul>')
    parts.append(_head(table))
    if png:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img src="{source}" alt="Plot of {_text(title)}" width="{PLOT_WIDTH}">')
    return f'<div class="{NO_MATH}">{"".join(parts)}</div>'


def _head(table: pq.ParquetFile) -> str:
    columns = head_cells(table)
    body = "".join(_row("td", list(cells)) for cells in zip(*columns.values(), strict=True))
    return f"<table><thead>{_row('th', list(columns))}</thead><tbody>{body}</tbody></table>"


def _row(tag: str, cells: list[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{_text(shorten(cell))}</{tag}>' for cell in cells)}</tr>"


def _text(text: str) -> str:
    return html.escape(escaped(text))

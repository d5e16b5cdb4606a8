"""Prints a command's table: aligned on a terminal, and as CSV in a file or a pipe."""

import csv
import shutil
import sys
from itertools import islice
from pathlib import Path
from typing import Any

SHOWN_ROWS = 1000


def print_table(folder: Path) -> None:
    """Print the table: aligned for a terminal, and as table.csv for a file or a pipe."""
    if sys.stdout.isatty():
        print(_aligned(folder), end="")
    else:
        with (folder / "table.csv").open("rb") as table:
            shutil.copyfileobj(table, sys.stdout.buffer)
        sys.stdout.buffer.flush()


def printed_table(folder: Path) -> str:
    """Return what `print_table` prints."""
    return _aligned(folder) if sys.stdout.isatty() else (folder / "table.csv").read_bytes().decode()


def _aligned(folder: Path) -> str:
    import pyarrow as pa

    from tallyflow.outputs.result_text import aligned_lines
    from tallyflow.outputs.stored_table import StoredTable

    # Numbers and times as table.csv spells them, and text without its guard against formulas.
    table = StoredTable(folder / "table.parquet")
    csv.field_size_limit(sys.maxsize)
    with (folder / "table.csv").open(encoding="utf-8", newline="") as file:
        rows: list[list[Any]] = [row or [""] for row in islice(csv.reader(file), 1, SHOWN_ROWS + 1)]
    for head in islice(table.batches(table.types, SHOWN_ROWS), 1):
        for number, column in enumerate(head.columns):
            if pa.types.is_large_string(column.type):
                for row, text in zip(rows, column.to_pylist(), strict=True):
                    row[number] = text
    lines = aligned_lines(table.types, rows)
    if table.rows > SHOWN_ROWS:
        lines.append(
            f"... and {table.rows - SHOWN_ROWS:,} more rows. For all of them, add: > table.csv"
        )
    return "".join(f"{line}\n" for line in lines)

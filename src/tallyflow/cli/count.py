"""Turns the options of `tallyflow count` into a tally's settings, and prints its table."""

import csv
import re
import shutil
import sys
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from tallyflow.config.base import normalize_name
from tallyflow.console import escaped
from tallyflow.errors import TallyError

OPERATORS = {"=": "equals", "!=": "not", "~": "contains", ">=": "min", "<=": "max"}
SHOWN_ROWS = 1000


def column_lists(options: dict[str, list[str]], dataset: dict[str, Any]) -> dict[str, list[str]]:
    """Split each `a,b` into its columns, unless the files have a column of that very name."""
    has_commas = any("," in text for texts in options.values() for text in texts)
    in_head = _names_in_head(dataset) if has_commas else set()

    def split(text: str) -> list[str]:
        if "," not in text or normalize_name(text) in in_head:
            return [text]
        return [name.strip() for name in text.split(",")]

    return {key: [name for text in texts for name in split(text)] for key, texts in options.items()}


def _names_in_head(dataset: dict[str, Any]) -> set[str]:
    """Return the first file's columns, normalized. The run will name any fault."""
    from tallyflow.formats.sampling import first_cells
    from tallyflow.sources.members import Streams
    from tallyflow.stages import sniff

    with suppress(TallyError), closing(Streams()) as streams:
        sample = sniff.Sample(dataset | sniff.format_setting(dataset))
        for file in sample.files:
            if file.path == sample.path:
                header, _ = first_cells(file, Path(), sample.dataset, streams)
                return set(map(normalize_name, header.columns))
    return set()


def conditions(texts: list[str]) -> dict[str, dict[str, Any]]:
    """Parse the `--where` options into a job's `where`."""
    where: dict[str, dict[str, Any]] = {}
    for text in texts:
        if not (parts := re.fullmatch(r"(.+?)(!=|>=|<=|=|~)(.*)", text, re.DOTALL)):
            raise TallyError(f"--where {text!r}: write COLUMN=VALUE, or use !=, ~, >= or <=.")
        condition, operator = where.setdefault(parts[1].strip(), {}), OPERATORS[parts[2]]
        if operator in ("min", "max"):
            condition[operator] = parts[3].strip()
        else:
            condition.setdefault(operator, []).append(parts[3])
    return where


def percentiles(texts: list[str]) -> dict[str, list[str]]:
    """Parse the `--quantiles` options into a job's `quantiles`."""
    wanted: dict[str, list[str]] = {}
    for text in texts:
        column, _, numbers = text.rpartition("=")
        if not column:
            raise TallyError(f"--quantiles {text!r}: write COLUMN=50,95.")
        wanted.setdefault(column.strip(), []).extend(map(str.strip, numbers.split(",")))
    return wanted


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


def _shown(cell: str | None) -> str:
    return escaped(cell or "").replace("\n", "\\n").replace("\t", "\\t")


def _aligned(folder: Path) -> str:
    import pyarrow as pa

    from tallyflow.outputs.stored_table import StoredTable
    from tallyflow.values.arrow_columns import is_number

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
    cells = [[_shown(cell) for cell in row] for row in [list(table.types), *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    alignments = [">" if is_number(column_type) else "<" for column_type in table.types.values()]
    lines = [
        "  ".join(f"{c:{s}{w}}" for c, s, w in zip(row, alignments, widths, strict=True)).rstrip()
        for row in cells
    ]
    if table.rows > SHOWN_ROWS:
        lines.append(
            f"... and {table.rows - SHOWN_ROWS:,} more rows. For all of them, add: > table.csv"
        )
    return "".join(f"{line}\n" for line in lines)

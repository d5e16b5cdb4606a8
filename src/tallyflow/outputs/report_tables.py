"""Takes the first rows of a result's CSV files for the report, and rounds them for reading."""

import csv
import re
from collections.abc import Callable, Collection
from decimal import ROUND_HALF_UP, Decimal, localcontext
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tallyflow.errors import shorten

PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
LONG_FRACTION = re.compile(r"-?[0-9]+\.[0-9]{5,}")
DIGITS = 3  # the significant ones that rounding keeps at least
FEWEST_PLACES, MOST_PLACES = 2, 6

Row = list[str]


class Preview(NamedTuple):
    """Holds a table's header and first rows, of which the first `failing` fail a check."""

    header: Row
    rows: list[Row]
    failing: int = 0
    is_rounded: bool = False

    def failing_only(self) -> "Preview":
        return self._replace(rows=self.rows[: self.failing])


def preview(path: Path, most: int, fails: Callable[[Row], bool] | None = None) -> Preview | None:
    """Return a CSV file's header and first rows, with the failing rows before all others."""
    if not path.is_file():
        return None
    csv.field_size_limit(1 << 30)
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        lines = filter(None, csv.reader(file))
        header = next(lines, [])
        reader = ([shorten(cell, 200) for cell in row] for row in lines)
        first = nsmallest(most, reader, lambda row: not fails(row)) if fails else reader
        rows = list(islice(first, most))
    failing = sum(map(fails, rows)) if fails else 0
    return Preview(header, rows, failing)


def has_long_fractions(table: Preview) -> bool:
    return any(LONG_FRACTION.fullmatch(cell) for row in table.rows for cell in row)


def rounded(table: Preview, positions: Collection[int]) -> Preview:
    """Round the columns at `positions` that have a long fraction."""
    if any(len(row) != len(table.header) for row in table.rows):  # the file was edited
        return table
    columns = [list(cells) for cells in zip(*table.rows, strict=True)]
    for position, cells in enumerate(columns):
        if position in positions and any(map(LONG_FRACTION.fullmatch, cells)):
            columns[position] = _rounded_column(cells)
    rows = [list(cells) for cells in zip(*columns, strict=True)]
    return table._replace(rows=rows, is_rounded=rows != table.rows)


def _rounded_column(cells: list[str]) -> list[str]:
    """Give all the numbers the same places, but for those that would then lose their digits."""
    numbers = {cell: Decimal(cell) for cell in cells if PLAIN_NUMBER.fullmatch(cell)}
    needed = {cell: DIGITS - 1 - number.adjusted() for cell, number in numbers.items() if number}
    common = max([FEWEST_PLACES, *(places for places in needed.values() if places <= MOST_PLACES)])
    with localcontext(rounding=ROUND_HALF_UP):
        shown = {
            cell: f"{number:.{max(common, needed.get(cell, 0))}f}"
            for cell, number in numbers.items()
        }
    return [shown.get(cell, cell) for cell in cells]

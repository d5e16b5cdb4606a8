"""Fills a sheet's merged ranges: a label or a date stands in all its cells, and a number in one."""

from collections import defaultdict
from datetime import timedelta
from typing import Any, NamedTuple

from tallyflow.formats.csv.cells import kind_of
from tallyflow.formats.excel.cells import Amount, Covered
from tallyflow.formats.excel.markup import CellRange


class OpenRange(NamedTuple):
    """Holds a merged range that reaches the current row, and its value."""

    first_row: int
    last_row: int
    columns: range
    value: Any


class MergedRanges:
    """Fills the merged cells of a sheet's rows, which come in order and start at the column `left`."""

    def __init__(self, ranges: list[CellRange], left: int) -> None:
        self.starting = defaultdict[int, list[tuple[int, range]]](list)  # by first row
        for (top, first), (bottom, last) in ranges:
            if left <= first <= last:
                self.starting[top].append((bottom, range(first - left, last - left + 1)))
        self.open: list[OpenRange] = []
        self.continued_lines: set[int] = set()

    def fill(self, number: int, row: list[Any]) -> None:
        """Fill the row's merged cells, unless that would make a row of a title or of a blank line."""
        self.open = [merged for merged in self.open if number <= merged.last_row]
        for last_row, columns in self.starting.get(number, ()):
            if columns.start < len(row) and (value := row[columns.start]) != "":
                columns = range(columns.start, min(columns.stop, len(row)))
                self.open.append(OpenRange(number, last_row, columns, value))
        if not self.open:
            return
        for merged in self.open:  # some programs keep the values that merging hid
            for column in merged.columns[merged.first_row == number :]:
                row[column] = ""
        if not (own_cells := len(row) - row.count("")):
            return
        for first_row, _, columns, value in self.open:
            if not _is_quantity(value) and (first_row < number or own_cells > 1):
                row[columns.start : columns.stop] = [value] + [Covered()] * (len(columns) - 1)
                if first_row < number:
                    self.continued_lines.add(number + 1)


def _is_quantity(value: Any) -> bool:
    if isinstance(value, str):  # such as 1,200.50, but not a code such as 007 or 555-0100
        return kind_of(value) == "number" and not value.strip().isdecimal()
    return type(value) in (int, float, Amount, timedelta)

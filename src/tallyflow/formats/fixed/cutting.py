"""Cuts fixed-width lines into cells, and writes those as CSV, line for line."""

import numpy as np

from tallyflow.config.fixed_layout import FixedColumn
from tallyflow.kernels.codes import CSV_QUOTED, EMPTY, NON_ASCII, Mask, Offsets
from tallyflow.kernels.csv_writing import csv_lines
from tallyflow.kernels.numbers import Numbers, spelt_numbers
from tallyflow.kernels.text import Text

POINT = ord(".")


class FixedLines:
    """Holds some lines, and finds where each one's n-th character starts."""

    def __init__(self, lines: Text, columns: tuple[FixedColumn, ...]) -> None:
        self.lines, self.columns = lines, columns
        self._offsets: dict[int, Offsets] = {0: lines.starts}
        edges = {edge for column in columns for edge in (column.start, column.end - 1, column.end)}
        before = 0
        for edge in sorted(edges):
            self._offsets[edge], before = self._advanced(before, edge - before), edge

    def _advanced(self, edge: int, characters: int) -> Offsets:
        lines, starts = self.lines, self._offsets[edge]
        if lines.content_flags & NON_ASCII:
            return Text(lines.data, starts, lines.ends).left(characters).ends
        advanced: Offsets = np.minimum(starts + np.uint32(characters), lines.ends)
        return advanced

    def lack(self, character: int) -> Mask:
        """Tell which lines end before a character, which must be the first or last of a column."""
        is_lacking: Mask = self._offsets[character - 1] == self.lines.ends
        return is_lacking

    def cells(self, column: FixedColumn) -> Text:
        """Return a column's cells without their padding."""
        spans = self._offsets[column.start], self._offsets[column.end]
        return Text(self.lines.data, *spans, self.lines.content_flags).trimmed()

    def as_csv(self) -> bytes:
        """Return a line of CSV for each line, with the implied decimal points written out."""
        cells = [
            self.cells(column)
            if column.places is None
            else _numbers(self.cells(column), column.places)
            for column in self.columns
        ]
        return bytes(csv_lines(cells, [CSV_QUOTED] * len(cells), quote_empty=False)[0])


def _numbers(cells: Text, places: int) -> Text:
    """Respell the numbers: with 2 places, 001050 becomes 10.50. Any other cell stays as it is."""
    numbers, _ = Numbers.parse(cells, ".")
    rows = np.flatnonzero(numbers.places > EMPTY)
    numbers = numbers[rows]
    numbers.places[cells[rows].count(POINT) == 0] += places
    return cells.replaced(rows, spelt_numbers(numbers))

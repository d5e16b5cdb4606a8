"""Joins columns of text into lines of CSV."""

from collections.abc import Sequence

import numpy as np

from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text, buffer


def csv_lines(
    columns: Sequence[Text], treatments: Sequence[int], quote_empty: bool
) -> tuple[memoryview, int]:
    """Return the lines, and how many cells were guarded. Each column's treatment is one of `codes.CSV_*`."""
    cells, guarded = Text.stacked(columns), np.zeros(1, np.int64)
    lines = buffer(2 * int(cells.lengths().sum()) + 4 * len(cells))
    ways = np.array(treatments, np.uint8)
    size = loops.join_csv_rows(*cells.spans, ways, quote_empty, lines, guarded)
    return lines.data[:size], guarded.item()

"""Turns fixed-width lines into CSV, line for line."""

from typing import NamedTuple

import numpy as np

from tallyflow.config.fixed_layout import FixedColumn
from tallyflow.kernels.codes import NON_ASCII, PADDING, Bytes, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Records
from tallyflow.kernels.recycling import recycled
from tallyflow.kernels.text import offsets

ADDED_TO_A_CELL = len('""0.')  # at most, beside zeros after the point and doubled quotes


class CsvLines(NamedTuple):
    """Holds the CSV, and how many characters each line had, at least up to its last column's end."""

    data: Bytes
    size: int
    lengths: Offsets


def as_csv(records: Records, columns: tuple[FixedColumn, ...]) -> CsvLines:
    """Return the lines with their cells trimmed, and their implied decimal points written out."""
    lines = records.column(np.arange(len(records), dtype=np.uint32), 0)
    layout = np.array([(c.start, c.end, -1 if c.places is None else c.places) for c in columns])
    starts, ends, places = layout.T
    begun = np.arange(1, len(columns) + 1) - np.searchsorted(
        np.sort(ends), np.sort(starts), "right"
    )
    cell_bytes = records.size * int(begun.max())  # since columns may overlap
    cells = len(lines) * len(columns)
    added = min(cells, cell_bytes) * (ADDED_TO_A_CELL + max(int(places.max()), 0))
    target, lengths = recycled(2 * cell_bytes + cells + added + PADDING), offsets(len(lines))
    edges = offsets(int(ends.max()) + 1 if records.content_flags & NON_ASCII else 0)
    size = loops.fixed_as_csv(*lines.spans, layout.ravel(), edges, target, lengths)
    target[size] = 0
    return CsvLines(target, size, lengths)

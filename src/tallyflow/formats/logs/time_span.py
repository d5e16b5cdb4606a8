"""Finds a log's earliest and latest time by reading few of its times, since they mostly ascend."""

from datetime import datetime

import numpy as np

from tallyflow.config.time_column import TimeColumn
from tallyflow.errors import TallyError
from tallyflow.formats.logs.cursor import WORD_BYTES, words_at
from tallyflow.kernels.text import Text
from tallyflow.values.times import read_times
from tallyflow.values.zones import micros_of

# A time outside these years is a placeholder or a broken clock's.
EARLIEST, LATEST = (2 * micros_of(datetime(year, 1, 1)) for year in (1971, 2200))


def possible_extremes(cells: Text) -> list[str]:
    """Return the first and last of each run of times that start alike, and so are minutes apart."""
    cells = cells[cells.filled()]
    if not len(cells):
        return []
    is_count = cells.cell(0)[:WORD_BYTES].isdigit()  # whose further digits are seconds
    is_edge = np.zeros(len(cells), np.bool_)
    is_edge[[0, -1]] = True
    for place in (0,) if is_count else (0, WORD_BYTES):
        words = words_at(cells, place)
        changes = words[1:] != words[:-1]
        is_edge[1:] |= changes
        is_edge[:-1] |= changes
    return [cell.decode() for cell in set(cells[is_edge].to_list())]


def readable_times(cells: list[str], column: TimeColumn) -> list[int]:
    """Return the times of the cells that hold a plausible time."""
    try:
        times = read_times(column.column, Text.of(cells), column.format).values
    except TallyError:  # the job names the fault, if it is in one of its rows
        return []
    readable: list[int] = times[(times >= EARLIEST) & (times < LATEST)].tolist()
    return readable

"""Finds the patterns that fit dates such as 30.05.2024, in which day and month might be swapped."""

import re
from dataclasses import replace

import numpy as np

from tallyflow.kernels.codes import Mask
from tallyflow.kernels.text import Text
from tallyflow.values import inference
from tallyflow.values.cells import Cells, CellSource
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.types import BLANK, TEXT, ColumnType

MARKS = b"./-"
SHORTEST = len("1.1.2024")
SHAPE = r"^\s*[0-9]{1,2}([-/.])[0-9]{1,2}[-/.][0-9]{4}(?: |$)"
CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
IS_A_MARK = np.isin(np.arange(256), list(MARKS))


def with_clocks(date_pattern: str) -> tuple[str, ...]:
    """Return the patterns for a date alone and for a date before a time of day."""
    return tuple(date_pattern + clock for clock in CLOCKS)


def patterns_of(column_type: ColumnType) -> tuple[str, ...]:
    """Return the patterns that read a column of this settled type; none unless it has `date_patterns`."""
    return with_clocks(column_type.date_patterns[0]) if column_type.date_patterns else ()


def patterned_type(cells: Cells, so_far: ColumnType = BLANK) -> ColumnType | None:
    """Return the type of cells that are all dates like 30.05.2024 or missing, with each pattern that fits."""
    if so_far.kind not in ("empty", "marks") and not so_far.date_patterns:
        return None
    if not (shape := re.match(SHAPE, _first_value(cells.text()))):
        return None
    mark = shape[1]
    fitting: dict[str, Cells] = {}
    for pattern in (f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y"):
        read = Cells(cells.source, cells.reader, with_clocks(pattern))
        if pattern in (so_far.date_patterns or [pattern]) and not _has_misfits(read):
            fitting[pattern] = read
    if not fitting:
        return None
    return replace(inference.time_type(next(iter(fitting.values()))), date_patterns=tuple(fitting))


def type_of_the_dates_among(cells: Cells) -> ColumnType:
    """Return the type of the cells that are shaped like 30.05.2024; text if no pattern reads them all."""
    text = cells.text().trimmed()
    if len(text := text[_may_be_dates(text)]):
        text = text[_are_dates(text)]
    if not len(text):
        return BLANK
    dates = patterned_type(Cells(CellSource(lambda: text), cells.reader))
    return ColumnType("timestamp", date_patterns=dates.date_patterns) if dates else TEXT


def _first_value(text: Text) -> str:
    """Return the first cell that is neither empty nor a mark such as NA."""
    cells = (text.shown(int(row)).strip() for row in np.flatnonzero(text.filled()))
    return next((cell for cell in cells if cell and cell.lower() not in NO_VALUE), "")


def _has_misfits(cells: Cells) -> bool:
    unfit = cells.times().bad
    return unfit is not None and bool(unfit.any())


def _may_be_dates(text: Text) -> Mask:
    """Tell which cells have a mark as their second or third byte, which no ISO date has."""
    second, third = (IS_A_MARK.take(text.data[shift:].take(text.starts)) for shift in (1, 2))
    may_be: Mask = (second | third) & (text.lengths() >= SHORTEST)
    return may_be


def _are_dates(text: Text) -> Mask:
    from tallyflow.values.regexes import has_match  # it loads Polars

    return has_match(text, SHAPE)

"""Spells a column's numbers and dates as the standard does, after reading them as the dataset does."""

import numpy as np
import pyarrow as pa

from tallyflow.errors import TallyError
from tallyflow.jobs.validate.rules import FieldRules
from tallyflow.kernels.codes import NO_TIME, TOO_LONG
from tallyflow.kernels.numbers import spelt_numbers
from tallyflow.kernels.text import Text
from tallyflow.values.cells import Cells
from tallyflow.values.spelling import spelt
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.zones import DAY

UNFIT = "?"


def standard_spelling(field: FieldRules, cells: Cells) -> Text:
    """Return the cells respelt. A missing value becomes empty, and an unreadable cell fits no type."""
    kind = field.type.field.type
    text, unfit = _numbers(cells, kind) if kind in ("integer", "number") else _times(cells, kind)
    if unfit is None:
        return text
    rows = np.flatnonzero(unfit)
    return text.replaced(rows, Text.repeated(UNFIT, len(rows)))


def _numbers(cells: Cells, kind: str) -> tuple[Text, np.ndarray | None]:
    column, unfit = cells.numbers()
    if cells.reader.doubt:
        raise TallyError(cells.reader.doubt)
    numbers = column.numbers.without_trailing_zeros() if kind == "integer" else column.numbers
    text = spelt_numbers(numbers).emptied(numbers.places < 0)
    rows = np.flatnonzero(numbers.places == TOO_LONG)
    return text.replaced(rows, Text.of(column.too_long[n] for n in numbers.lows[rows])), unfit


def _times(cells: Cells, kind: str) -> tuple[Text, np.ndarray | None]:
    times, unfit, *_ = cells.times()
    is_known = times != NO_TIME if unfit is None else (times != NO_TIME) & ~unfit
    micros = times * is_known >> 1
    text = spelt("", fixed_array(pa.timestamp("us"), micros, is_known))
    if kind == "datetime":
        return text, unfit
    has_a_clock = micros % DAY != 0
    return text.left(len("2024-03-31")), has_a_clock if unfit is None else has_a_clock | unfit

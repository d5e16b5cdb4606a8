"""Finds the type that some cells fit. These are the only rules by which a column gets a type."""

import re
from dataclasses import replace

import numpy as np

from tallyflow.errors import TallyError, shorten
from tallyflow.kernels.codes import NO_TIME, TOO_LONG, Mask
from tallyflow.kernels.text import Text
from tallyflow.values.cells import Cells, Source
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.numbers import NumberColumn
from tallyflow.values.resemblance import MONTHS
from tallyflow.values.types import DIGITS, NUMERIC, TEMPORAL, TEXT, ColumnType, Kind
from tallyflow.values.zones import DAY

PROBED = 12  # cells that are looked at one by one, before all are read
MAY_BE_A_NUMBER = re.compile(r"(?!\d{4}-\d\d-\d)\W*\d[\W\d]*(?:[eE][+-]?\d+\W*)?")
MAY_BE_A_TIME = re.compile(rf"(?i)\d.{{5}}|{MONTHS}")
PLUS, MINUS, ZERO, NINE, COLON = b"+-09:"


def type_of(cells: Cells, so_far: ColumnType = ColumnType()) -> ColumnType:  # noqa: B008
    """Return the type of the cells. Kinds that cannot join `so_far` are not tried."""
    if so_far.kind == "text":
        return TEXT
    if (typed := cells.source.numbers()) is not None:
        return number_type(NumberColumn(typed, {}))
    text = cells.text()
    if not len(filled := np.flatnonzero(text.filled())):
        return ColumnType()
    shown = (text.shown(row).strip() for row in filled[:PROBED].tolist())
    probed = [cell for cell in shown if cell and cell.lower() not in NO_VALUE]
    is_open = so_far.kind in ("empty", "marks")
    if (is_open or so_far.kind in NUMERIC) and all(map(MAY_BE_A_NUMBER.fullmatch, probed)):
        numbers, unfit = cells.numbers()
        if (unfit is None or not unfit.any()) and not has_leading_zero(text).any():
            return replace(number_type(numbers), doubt=cells.reader.doubt)
    may_be_times = bool(cells.patterns) or all(map(MAY_BE_A_TIME.match, probed))
    if is_open and may_be_times:  # addresses and codes look like times too, and are slow to try
        may_be_times = _are_times(
            Cells(Source(lambda: Text.of(probed)), cells.reader, cells.patterns)
        )
    if (is_open or so_far.kind in TEMPORAL) and may_be_times and _are_times(cells):
        return time_type(cells)
    may_be_truths = all(cell.lower() in ("true", "false") for cell in probed)
    if (is_open or so_far.kind == "boolean") and may_be_truths and not cells.truths()[2].any():
        return ColumnType("boolean")
    return TEXT


def stray_among(cells: Cells) -> str:
    """Return a cell that has kept `type_of` from finding numbers or times, if one is at hand."""
    text = cells.text()
    rows = np.flatnonzero(text.filled())[:PROBED].tolist()
    rows += (int(unfit.argmax()) for unfit in cells.misfits() if unfit.any())
    shown = (text.shown(row).strip() for row in rows)
    words = (
        cell for cell in shown if not re.match(r"\W?\d", cell) and cell.lower() not in NO_VALUE
    )
    return shorten(next(words, ""), 40)


def may_hold_numbers(text: Text) -> bool:
    """Tell whether some cell starts as a number does."""
    first = text.data[text.starts[text.filled()]]
    return bool(((first - ZERO <= NINE - ZERO) | (first == MINUS) | (first == PLUS)).any())


def number_type(column: NumberColumn) -> ColumnType:
    """Return the narrowest type that holds the numbers. Cells that hold none do not count."""
    numbers = column.numbers
    most = int(numbers.places.max(initial=-1))
    if column.too_long and (numbers.places == TOO_LONG).any():
        return ColumnType("float", max(most, 0), DIGITS + 1)
    if most < 0:
        return ColumnType("marks" if len(numbers) else "empty")
    digits = numbers.whole_digits()
    kind: Kind = "float" if most + digits > DIGITS else "number" if most else "integer"
    return ColumnType(kind, most, digits)


def time_type(cells: Cells) -> ColumnType:
    """Return the narrowest type that holds the times. Cells that hold none do not count."""
    values, unfit, _ = cells.times()
    known = values != NO_TIME if unfit is None else (values != NO_TIME) & ~unfit
    if not known.any():
        return ColumnType("marks" if len(values) else "empty")
    times = values if known.all() else values[known]
    if not (times & 1).all():
        return ColumnType("timestamptz")
    if (times // (2 * DAY) * (2 * DAY) + 1 != times).any():
        return ColumnType("timestamp")
    text = cells.text() if len(times) == len(values) else cells.text()[known]
    has_clocks = text.lengths().max() > len("2024-01-31") and text.find(COLON)[1]
    return ColumnType("timestamp" if has_clocks else "date")


def _are_times(cells: Cells) -> bool:
    try:
        unfit = cells.times().bad
    except TallyError:  # such as 03/04/2024, which is text until a pattern is given
        return False
    return unfit is None or not unfit.any()


def has_leading_zero(text: Text) -> Mask:
    """Tell which cells are codes such as 01234, which is never a number."""
    data, starts, ends = text.spans
    first = data[starts]
    if (first < ZERO).any():
        data, starts, ends = text.trimmed().spans
        starts = starts + ((data[starts] == MINUS) | (data[starts] == PLUS))
        first = data[starts]
    found: Mask = first == ZERO
    rows = np.flatnonzero(found)
    found[rows] = (data[starts[rows] + 1] - ZERO <= NINE - ZERO) & (starts[rows] + 1 < ends[rows])
    return found

"""Finds the type that some cells fit. These are the only rules by which a column gets a type."""

import re
from dataclasses import replace

import numpy as np

from tallyflow.errors import TallyError, shorten
from tallyflow.kernels.codes import NO_TIME, TOO_LONG, Mask
from tallyflow.kernels.text import Text
from tallyflow.values.cells import Cells
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.numbers import NumberColumn
from tallyflow.values.types import DIGITS, NUMERIC, TEMPORAL, TEXT, ColumnType, Kind, TextOrder
from tallyflow.values.zones import DAY

PROBED = 12  # cells that are looked at one by one, before all are read
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
MAY_BE_A_NUMBER = re.compile(r"(?!\d{4}-\d\d-\d)\W*\d[\W\d]*(?:[eE][+-]?\d+\W*)?")
MAY_BE_A_TIME = re.compile(rf"(?i)\d.{{5}}|{MONTHS}")
PLUS, MINUS, ZERO, NINE, COLON = b"+-09:"

NUMBER_LIKE = r"^[(+\-]?\p{Sc}?\s?[.,]?[0-9][0-9.,'\s]*(?:[eE][+\-]?[0-9]+)?\s?\p{Sc}?[)\-]?$"
DATE_LIKE = (
    rf"(?i)^(?:[0-9]{{1,4}}[-/. ](?:[0-9]{{1,2}}|(?:{MONTHS})[a-z]*)[-/. ][0-9]{{1,4}}"
    rf"|(?:{MONTHS})[a-z]* [0-9]{{1,2}}, [0-9]{{4}})(?:[ T,:].*)?$"
)
ISO_WITHOUT_OFFSET = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9:.]+Z?)?$"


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
    if (is_open or so_far.kind in TEMPORAL) and may_be_times and _are_times(cells):
        return time_type(cells)
    may_be_truths = all(cell.lower() in ("true", "false") for cell in probed)
    if (is_open or so_far.kind == "boolean") and may_be_truths and not cells.truths()[2].any():
        return ColumnType("boolean")
    return TEXT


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


def order_of(text: Text) -> TextOrder:
    """Return how the cells sort as text, beside the numbers or dates that they resemble."""
    import polars as pl

    from tallyflow.values.polars_series import to_polars

    cells = to_polars(text[text.filled()]).str.strip_chars()
    is_date = cells.str.contains(DATE_LIKE)
    is_number = cells.str.contains(NUMBER_LIKE) & ~is_date
    numbers, dates, others = (
        cells.filter(is_number),
        cells.filter(is_date),
        cells.filter(~(is_number | is_date)),
    )
    shapes = set[str]()
    if len(numbers):
        widths = numbers.str.extract(r"^([0-9]+)(?:\.[0-9]*)?$").str.len_bytes()
        shapes |= {"mixed" if each is None else f"{each} digits" for each in widths.unique()}
    if len(dates):
        is_iso = dates.str.contains(ISO_WITHOUT_OFFSET).all()
        gaps = set(dates.str.slice(10, 1).unique()) - {""}
        shapes.add("ISO" if is_iso and len(gaps) < 2 else "mixed")
    if (others < pl.Series([":"])).any():  # these sort among the digits or before them
        shapes.add("mixed")
    words = others.filter(~others.str.to_lowercase().is_in(NO_VALUE))
    codes = numbers.filter(numbers.str.contains(r"^[+-]?0[0-9]"))
    stray = next((str(each.max()) for each in (words, codes, dates) if len(each)), "")
    shape = "mixed" if len(shapes) > 1 else next(iter(shapes), "")
    return TextOrder(
        len(cells), len(numbers), len(dates), shape, shorten(stray, 40), bool(len(others))
    )

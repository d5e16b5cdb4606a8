"""Finds what a block's column holds: its least and greatest value, or the few cells that are unlike the rest."""

import re
from fractions import Fraction

import numpy as np

from tallyflow.formats.batch import ColumnBounds
from tallyflow.kernels.codes import NO_TIME, UNUSUAL_TIME, WORD_DIGITS, Integers, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import NarrowNumbers, NumberText, parse_plain_numbers
from tallyflow.kernels.text import CodedText, Text
from tallyflow.store.partials import LISTED_REJECTS
from tallyflow.values.no_value import MARKS
from tallyflow.values.times import Times, parse_iso_times, read_nanos
from tallyflow.values.zones import DAY

PROBED = 5
STARTS_AS_A_VALUE = re.compile(rb"\W?\d")
NO_ROWS = np.empty(0, np.int64)


def survey(cells: Text, mark: str) -> tuple[ColumnBounds | None, Integers]:
    """Return the column's span if it has one, and the rows that a scan is likely to reject."""
    has_strings = cells.strings is not None and bool(cells.strings.any())
    if isinstance(cells, NumberText):
        return None if has_strings else _of_numbers(cells.numbers), NO_ROWS
    values = cells.values if isinstance(cells, CodedText) else cells
    odd_rows = NO_ROWS
    if any(map(STARTS_AS_A_VALUE.match, values[values.filled()][:PROBED].to_list())):
        numbers, others = parse_plain_numbers(values, mark)
        if not len(others):
            return None if has_strings else _of_numbers(numbers), NO_ROWS
        times, forms = parse_iso_times(values)
        if forms and read_nanos(values) is None:
            return _of_times(Times(times, forms=forms)), NO_ROWS
        is_odd = np.zeros(len(values), np.bool_)
        is_odd[others] = times[others] == UNUSUAL_TIME
        odd_rows = _few_rows(cells, is_odd & ~Groups.of(Text.of(MARKS)).contains(values))
    is_all_strings = cells.strings is not None and not (cells.filled() & ~cells.strings).any()
    return ColumnBounds("strings") if is_all_strings else None, odd_rows


def _few_rows(cells: Text, is_odd: Mask) -> Integers:
    rows = np.flatnonzero(is_odd.take(cells.indexes) if isinstance(cells, CodedText) else is_odd)
    return rows if len(rows) <= min(LISTED_REJECTS, len(cells) / 2) else NO_ROWS


def _of_numbers(numbers: NarrowNumbers) -> ColumnBounds | None:
    outline, valid = numbers.outline, numbers.valid()
    places = outline.most_places
    # A reader must see each number such as 1.199, which a decimal comma would make ambiguous.
    if places < 0 or outline.may_have(3) or places + outline.whole_digits > WORD_DIGITS:
        return None
    scaled = numbers.scaled(places) if valid is None else numbers.scaled(places)[valid]
    least, greatest = (Fraction(int(end), 10**places) for end in (scaled.min(), scaled.max()))
    return ColumnBounds("numbers" if places else "integers", str(tuple(outline)), least, greatest)


def _of_times(times: Times) -> ColumnBounds:
    known = times.values[times.values != NO_TIME]
    first, last = (int(end) // (2 * DAY) for end in (known.min(), known.max()))
    if not times.are_dates:  # they may fall on other days in the job's zone
        first, last = first - 1, last + 2
    return ColumnBounds("times", str(times.forms), Fraction(first), Fraction(last))

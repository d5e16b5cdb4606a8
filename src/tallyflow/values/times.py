"""Reads dates and timestamps from text. The kernel reads plain ISO 8601; `time_patterns` the others.

A time is one integer: its microseconds since 1970, doubled, plus 1 if it had no offset. A time
without an offset is a reading of the clock, and meets the job's zone only in the merge, so that
a change of zone reads nothing. NO_TIME stands for none.
"""

import re
from typing import Any, NamedTuple

import numpy as np

from tallyflow.kernels.codes import DATE, FAR, NO_FORM, NO_TIME, TILE, UNUSUAL_TIME, Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.text import CodedText, Text, picked
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.zones import SECOND

DAY_AND_MONTH = re.compile(r"%([dm])([-/.])%(?!\1)[dm]\2%Y")
SHORTEST_WITH_NANOS = len("1.1.24 0:00:00.1234567")


class Times(NamedTuple):
    """Holds a column's times as integers, and which cells could not be read."""

    values: Integers
    bad: Mask | None = None
    missing: int = 0  # cells such as NA
    forms: int = 0  # the bits of `codes`, if all cells are plain ISO 8601 or empty

    def of_rows(self, rows: np.ndarray[Any, Any]) -> "Times":
        """Return the times of some rows. `forms` stays that of all rows, and so may be too wide."""
        bad = None if self.bad is None else picked(self.bad, rows)
        return Times(picked(self.values, rows), bad, forms=self.forms)

    def valid(self) -> Mask | None:
        """Return which cells hold a time. None stands for all."""
        if self.forms and not self.forms & NO_FORM:
            return None
        known: Mask = self.values != NO_TIME
        return known if self.bad is None else known & ~self.bad

    @property
    def are_dates(self) -> bool:
        """Tell whether each cell is known to be YYYY-MM-DD or empty."""
        return self.forms & ~(NO_FORM | FAR) == DATE


def from_seconds(seconds: Integers) -> Integers:
    """Convert Unix seconds to times."""
    return seconds * (2 * SECOND)


def with_iso(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return the patterns for a column in which true dates, spelt in ISO 8601, stand among text."""
    return ("iso", *patterns) if patterns and "iso" not in patterns else patterns


def why_unread(patterns: list[str] | None) -> str:
    """Return what a reject's reason says of a value that `read_times` could not read."""
    if not patterns:
        return "is not an ISO date (see `time.format`)"
    is_count = any(pattern.startswith("unix") for pattern in patterns)
    return f"does not fit {' or '.join(patterns)}{', or is in another unit' if is_count else ''}"


def parse_iso_times(text: Text) -> tuple[Integers, int]:
    """Return the times, and the bits of their forms.

    A cell that is not plain ISO 8601 becomes UNUSUAL_TIME, and the forms are then 0.
    """
    if isinstance(text, CodedText):
        of_values, of_all = parse_iso_times(text.values)
        if of_all or text.uses_all:
            return of_values.take(text.indexes), of_all
    times, forms = np.empty(len(text), np.int64), np.empty(1, np.int64)
    room = np.empty(2 * TILE, np.uint32), np.empty(TILE, np.int64)
    unusual = loops.parse_iso_times(*text.spans, *room, times, forms)
    return times, 0 if unusual else forms.item()


def _parse_ordered_dates(text: Text, mark: str, is_day_first: bool) -> Integers:
    """Return dates such as 30.05.2024, with UNUSUAL_TIME for a cell of any other form."""
    if isinstance(text, CodedText):
        return _parse_ordered_dates(text.values, mark, is_day_first).take(text.indexes)
    iso = Text.slots(len(text), len("2024-05-30"))
    iso.starts -= len("2024-05-30")
    loops.dates_in_iso_order(*text.spans, ord(mark), is_day_first, iso.data)
    return parse_iso_times(iso.emptied(~text.filled()))[0]


def read_times(column: str, text: Text, patterns: list[str] | None) -> Times:
    """Read the cells by the first of the `patterns` that fits each, or without any as ISO 8601."""
    patterns = patterns or ["iso"]
    if patterns[0] == "iso":
        times, forms = parse_iso_times(text)
        if forms or not len(text):
            return Times(times, forms=forms)
    elif order := DAY_AND_MONTH.fullmatch(patterns[0]):
        times = _parse_ordered_dates(text, order[2], is_day_first=order[1] == "d")
        if not (times == UNUSUAL_TIME).any():
            return Times(times)
    else:
        times = np.where(text.filled(), UNUSUAL_TIME, NO_TIME)

    from tallyflow.values.time_patterns import read_by_patterns
    from tallyflow.values.time_suggestions import refuse_day_and_month

    rows = np.flatnonzero(times == UNUSUAL_TIME)
    spellings = Groups()  # most are repeated: a log's seconds, a table's days
    indexes = spellings.number(text[rows])
    parsed, says_na = read_by_patterns(column, spellings.keys(), patterns)
    times[rows] = parsed[indexes]
    if patterns == ["iso"] and (unread := parsed == UNUSUAL_TIME).any():
        has_iso = bool(((times != UNUSUAL_TIME) & (times != NO_TIME)).any())
        refuse_day_and_month(column, spellings.keys()[unread], has_iso)
    missing = int(np.count_nonzero(says_na[indexes]))
    return Times(times, times == UNUSUAL_TIME, missing)


def read_nanos(text: Text) -> Integers | None:
    """Return the nanoseconds that each time has beyond its microseconds; None if all have none."""
    if text.lengths().max(initial=0) < SHORTEST_WITH_NANOS:
        return None
    nanos = np.empty(len(text), np.int64)
    return nanos if loops.parse_nanos(*text.spans, nanos) else None


def read_clocks(text: Text) -> Times:
    """Read times of day and durations, such as 9:30, 9:30 PM and 120:00:00, as microseconds."""
    text, micros = text.trimmed(), np.empty(len(text), np.int64)
    if not loops.parse_clocks(*text.spans, micros):
        return Times(micros)
    rows, spellings = np.flatnonzero(micros == UNUSUAL_TIME), Groups()
    indexes = spellings.number(text[rows])
    says_na = np.isin([cell.lower() for cell in spellings.keys().to_strings()], NO_VALUE)[indexes]
    micros[rows[says_na]] = NO_TIME
    return Times(micros, micros == UNUSUAL_TIME, int(says_na.sum()))

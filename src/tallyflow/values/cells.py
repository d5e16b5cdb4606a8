"""Reads some cells of one column as numbers, times or truth values, when they are first asked for."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import COMBINING, NO_TIME, UNUSUAL_TIME, Floats, Integers, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import NarrowNumbers
from tallyflow.kernels.text import Text
from tallyflow.values import arrow_columns
from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.numbers import NumberColumn, NumberReader, infinities
from tallyflow.values.times import Times, read_clocks, read_nanos, read_times
from tallyflow.values.types import ColumnType
from tallyflow.values.zones import DAY

T = TypeVar("T")


class Notation(NamedTuple):
    """Describes how a column's numbers and times are written."""

    decimal: str | None = None
    thousands: str | None = None
    commas_likely: bool = False  # the file's separator leaves the comma free to be a decimal mark
    patterns: tuple[str, ...] = ()  # of its times

    def number_reader(self, column: str) -> NumberReader:
        return NumberReader(column, self.decimal, self.thousands, self.commas_likely)


class CellSource(NamedTuple):
    """Says where cells come from. A format with types gives its own array, or its times."""

    text: Callable[[], Text]
    array: Callable[[], pa.Array | None] = lambda: None
    times: Callable[[], Integers | None] = lambda: None
    is_plain: bool = False  # its text is a program's, and not in the dataset's notation
    # Is given the patterns and a way to read the times, which it may spare.
    patterned_times: Callable[[tuple[str, ...], Callable[[], Times]], Times] = lambda _, read: (
        read()
    )


class Cells:
    """Reads some cells of one column as numbers, times or truth values, and tells which do not fit."""

    def __init__(
        self, source: CellSource, reader: NumberReader, patterns: tuple[str, ...] = ()
    ) -> None:
        self.source, self.reader, self.patterns = source, reader, patterns
        self._numbers: tuple[NumberColumn, Mask | None] | None = None
        self._times: Times | None = None

    @classmethod
    def of(cls, text: Text, column: str, notation: Notation) -> "Cells":
        return cls(CellSource(lambda: text), notation.number_reader(column), notation.patterns)

    @classmethod
    def of_array(cls, array: pa.Array) -> "Cells":
        source = CellSource(lambda: arrow_columns.as_text(array), lambda: array)
        return cls(source, Notation(".").number_reader(""))

    def __getitem__(self, rows: np.ndarray[Any, Any]) -> "Cells":
        """Return what has been read of some rows. `source` must follow the same choice itself."""
        fewer = Cells(self.source, self.reader, self.patterns)
        if self._numbers:
            numbers, unfit = self._numbers
            fewer._numbers = numbers[rows], None if unfit is None else unfit[rows]
        fewer._times = self._times and self._times.of_rows(rows)
        return fewer

    @property
    def has_times(self) -> bool:
        """Tell whether the cells have been read as times already."""
        return self._times is not None

    def misfits(self) -> list[Mask]:
        """Return, for each reading so far, the cells that did not fit it."""
        masks = (self._numbers and self._numbers[1], self._times and self._times.bad)
        return [mask for mask in masks if isinstance(mask, np.ndarray)]

    def text(self) -> Text:
        return self.source.text()

    def numbers(self) -> tuple[NumberColumn, Mask | None]:
        """Return the cells as numbers, and which of them hold no number though they are not missing."""
        if self._numbers is None:
            typed = self._stored(arrow_columns.as_numbers)
            self._numbers = (
                self.reader.read(self.text()) if typed is None else (NumberColumn(typed, {}), None)
            )
        return self._numbers

    def infinities(self) -> Floats | None:
        """Return the infinity that the file stores in each cell, or else 0; None if there is none."""
        if (unfit := self.numbers()[1]) is None or not unfit.any():
            return None
        array, text, signs = self.source.array(), self.text(), np.zeros(len(unfit))
        if array is None and text.strings is not None:
            unfit = unfit & ~text.strings
        elif array is None or not pa.types.is_floating(array.type):
            return None
        signs[unfit] = infinities(text[unfit])
        return signs if signs.any() else None

    def times(self) -> Times:
        if self._times is None:
            typed = self.source.times()
            typed = self._stored(arrow_columns.as_times) if typed is None else typed
            if typed is not None:
                self._times = Times(typed)
            elif self.patterns[:1] in ((), ("iso",)):
                self._times = self._read_times()
            else:
                self._times = self.source.patterned_times(self.patterns, self._read_times)
        return self._times

    def _read_times(self) -> Times:
        return read_times(self.reader.column, self.text(), list(self.patterns) or None)

    def nanos(self) -> Integers | None:
        """Return the nanoseconds that each time has beyond its microseconds; None if all have none."""
        array = self.source.array()
        if array is not None and arrow_columns.is_temporal(array.type):
            return arrow_columns.nanos_of(array)
        if (self._times and self._times.are_dates) or self.source.times() is not None:
            return None
        return read_nanos(self.text())

    def are_spelt_plainly(self, column_type: ColumnType) -> bool:
        """Tell whether reading the cells has proved that SQL would spell their values as the same text."""
        array, valid = self.source.array(), None
        if column_type.kind == "date" and self._times and self._times.are_dates:
            valid = self._times.valid()
        elif column_type.is_exact_number and self._numbers:
            numbers, places = self._numbers[0].numbers, column_type.places
            if not (isinstance(numbers, NarrowNumbers) and numbers.outline.has_just(places)):
                return False
            if places and (
                self.reader.mark != "." or (array is not None and pa.types.is_floating(array.type))
            ):
                return False
            valid = numbers.valid()
        else:
            return False
        return valid is None or (array is None and self.text().strings is None)

    def clocks(self) -> Times:
        """Return times of day or durations, in microseconds."""
        typed = self._stored(arrow_columns.as_clocks)
        return read_clocks(self.text()) if typed is None else Times(typed)

    def clock_misfits(self, kind: str | None) -> Mask:
        """Return which cells are no `time`, or no `duration`, though they are not missing."""
        micros = self.clocks().values
        is_outside_a_day = (micros != NO_TIME) & ((micros < 0) | (micros >= DAY))
        unfit: Mask = is_outside_a_day if kind == "time" else micros == UNUSUAL_TIME
        return unfit

    def _stored(self, convert: Callable[[pa.Array], T | None]) -> T | None:
        array = self.source.array()
        return None if array is None else convert(array)

    def truths(self) -> tuple[Mask, Mask, Mask]:
        """Return which cells are true, which are false, and which are neither nor missing."""
        spellings = Groups()
        indexes = spellings.number(self.text())
        words = [spelling.decode().strip().lower() for spelling in spellings.keys().to_list()]
        true, false, missing = (
            np.array([word in wanted for word in words], np.bool_)[indexes]
            for wanted in (["true"], ["false"], ["", *NO_VALUE])
        )
        return true, false, ~(true | false | missing)


def as_people_see_it(text: Text) -> Text:
    """Return the cells without surrounding spaces, and with their accents composed."""
    text = text.trimmed()
    if text.content_flags & COMBINING:
        from tallyflow.values.polars_series import from_polars, to_polars

        return replace(from_polars(to_polars(text).str.normalize("NFC")), strings=text.strings)
    return text


def case_folded(text: Text) -> Text:
    """Return the cells in one case: down, up and down again, so that a sharp s meets SS and both sigmas meet."""
    from tallyflow.values.polars_series import from_polars, to_polars

    return from_polars(to_polars(text).str.to_lowercase().str.to_uppercase().str.to_lowercase())

"""Reads exact numbers from text. The kernel reads plain ones; `number_notations` respells the others."""

import threading
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from tallyflow.errors import TallyError, shorten
from tallyflow.kernels.codes import EMPTY, TOO_LONG, UNUSUAL, Floats, Mask
from tallyflow.kernels.keys import Groups
from tallyflow.kernels.numbers import NarrowNumbers, Numbers, NumberShape, parse_numbers
from tallyflow.kernels.text import Text
from tallyflow.values.types import DIGITS

SET_DECIMAL = 'Set the dataset\'s `decimal: "."` or `decimal: ","`.'


def too_precise(column: str, detail: str = "") -> TallyError:
    """Return the error for a column whose numbers have too many digits for exact arithmetic."""
    return TallyError(
        f"{column}{detail} needs more than {DIGITS} digits, before and after the decimal mark "
        "together, which is the limit of exact arithmetic. Round the column with `derive`, as in "
        "cast(x as decimal(18, 6))."
    )


def doubt_beside_a_comma(column: str, value: str, comma: str, place: str) -> str:
    """Return why a value such as 1.199 cannot be read, given one with a decimal comma at `place`."""
    return (
        f"in column {column}, {value!r} can be read two ways, since {place} has a decimal comma in "
        f"{comma!r}. {SET_DECIMAL}"
    )


def infinities(text: Text) -> Floats:
    """Return the infinity that each cell spells as JSON or Arrow do, or else 0."""
    signs = np.zeros(len(text))
    for spelling in ("Infinity", "-Infinity", "inf", "-inf"):
        signs[Groups.of(Text.of([spelling])).contains(text)] = float(spelling)
    return signs


@dataclass(slots=True)
class NumberColumn:
    """Holds a column's numbers, with the text of any that are too long for 128 bits."""

    numbers: Numbers
    too_long: dict[int, str]  # the plain text of each, by the number in its `lows`

    def __getitem__(self, rows: np.ndarray[Any, Any]) -> "NumberColumn":
        return NumberColumn(self.numbers[rows], self.too_long)

    def within(self, bound: Fraction, lower: bool) -> Mask:
        """Return which numbers are at least `bound` if it is `lower`, or else at most `bound`."""
        holds = self.numbers.within(bound, lower)
        for row in np.flatnonzero(self.numbers.places == TOO_LONG) if self.too_long else ():
            value = Decimal(self.too_long[self.numbers.lows[row]])
            holds[row] = value >= bound if lower else value <= bound
        return holds

    def exact(self, column: str) -> Numbers:
        """Return the numbers for arithmetic, and refuse any that has too many digits."""
        if isinstance(self.numbers, NarrowNumbers) and self.numbers.outline.most_places <= DIGITS:
            return self.numbers
        places = self.numbers.places
        if self.too_long and len(rows := np.flatnonzero(places == TOO_LONG)):
            raise too_precise(column, f" ({shorten(self.too_long[self.numbers.lows[rows[0]]])})")
        if places.max(initial=0) > DIGITS:
            raise too_precise(column, f" ({self.numbers[places > DIGITS].decimals()[0]})")
        return self.numbers


class NumberReader:
    """Reads the numbers in one column of one file, and sets `doubt` where it must guess the decimal mark."""

    def __init__(
        self, column: str, decimal: str | None, thousands: str | None, commas_likely: bool
    ) -> None:
        self.column, self.decimal, self.thousands = column, decimal, thousands
        self.commas_likely = commas_likely and not decimal
        self.mark = decimal or ("," if commas_likely else ".")
        self.example_by_mark: dict[str, str] = {}
        self.example_by_currency: dict[str, str] = {}
        self.missing = 0  # cells such as NA
        self.doubt = ""
        self.maybe_thousands = ""  # such as 1.199, which a decimal comma anywhere makes ambiguous
        self.lock = threading.Lock()

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "NumberReader":
        reader = cls(stored["column"], stored["decimal"], stored["thousands"], False)
        vars(reader).update(stored)
        return reader

    @property
    def decimal_comma(self) -> str:
        """Return a value that has a decimal comma beyond doubt."""
        return "" if self.doubt else self.example_by_mark.get(",", "")

    def read(self, text: Text) -> tuple[NumberColumn, Mask | None]:
        """Return the numbers, and which cells hold none though they are not empty."""
        numbers, _ = parse_numbers(text, self.mark)
        if isinstance(numbers, NarrowNumbers):
            if self._learns_nothing_from(numbers.outline):
                return NumberColumn(numbers, {}), None
            if self.commas_likely and numbers.outline.may_have(3):  # some are to be changed
                numbers = numbers.copy()
        places = numbers.places
        # What a file stores as a number is never in doubt.
        written = places if text.strings is None else np.where(text.strings, places, EMPTY)
        if self.commas_likely and not isinstance(numbers, NarrowNumbers):
            places[written == 3] = UNUSUAL  # 1,234 may as well be a thousand
        if not self.decimal and self.mark not in self.example_by_mark:
            self._note_plain(text, written > 0)
        if not (self.decimal or self.maybe_thousands) and len(rows := np.flatnonzero(written == 3)):
            sizes = np.abs(numbers.lows[rows])
            for row in rows[(sizes >= 1000) & (sizes < 1_000_000)][:1].tolist():
                self.maybe_thousands = text.shown(row)
        if places.min(initial=0) >= EMPTY:
            return NumberColumn(numbers, {}), None
        return self._respelt(text, numbers, np.flatnonzero(places < EMPTY))

    def _learns_nothing_from(self, outline: NumberShape) -> bool:
        if self.decimal or outline.most_places <= 0:
            return True
        may_be_thousands = outline.may_have(3) and (self.commas_likely or not self.maybe_thousands)
        return self.mark in self.example_by_mark and not may_be_thousands

    def _respelt(
        self, text: Text, numbers: Numbers, rows: np.ndarray[Any, Any]
    ) -> tuple[NumberColumn, Mask]:
        from tallyflow.values.number_notations import respell
        from tallyflow.values.polars_series import from_polars, to_polars

        respelt = respell(to_polars(text[rows]), self.decimal, self.thousands, self.commas_likely)
        if respelt.two_ways:
            self._note_doubt(f"{respelt.two_ways!r} can be read two ways")
        self.maybe_thousands = self.maybe_thousands or respelt.maybe_thousands
        for mark, example in respelt.example_by_mark.items():
            self._note(mark, example)
        with self.lock:
            self.example_by_currency = respelt.example_by_currency | self.example_by_currency
            self.missing += respelt.missing
        plain = from_polars(respelt.plain)
        again, _ = Numbers.parse(plain, ".")
        too_long = {n: plain.shown(n) for n in np.flatnonzero(again.places == TOO_LONG).tolist()}
        again.lows[list(too_long)] = list(too_long)
        again.places[respelt.plain.is_null().to_numpy()] = UNUSUAL
        numbers[rows] = again
        return NumberColumn(numbers, too_long), numbers.places == UNUSUAL

    def _note_plain(self, text: Text, has_places: Mask) -> None:
        first = np.flatnonzero(has_places[:1])
        for rows in (first, has_places):  # only an exponent gives places without a mark
            some = text[rows]
            places, holding = some.find(ord(self.mark))
            if holding:
                self._note(self.mark, some.shown(int(np.argmax(places < some.ends))))
                return

    def _note(self, mark: str, example: str) -> None:
        self.example_by_mark.setdefault(mark, example)
        if len(self.example_by_mark) > 1:
            both = " and ".join(repr(self.example_by_mark[symbol]) for symbol in ".,")
            self._note_doubt(f"{both} use different decimal marks")

    def _note_doubt(self, problem: str) -> None:
        self.doubt = self.doubt or f"in column {self.column}, {problem}. {SET_DECIMAL}"

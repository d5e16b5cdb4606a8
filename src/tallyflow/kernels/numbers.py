"""Stores a column of exact decimal numbers."""

import math
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tallyflow.kernels.codes import EMPTY, TILE, UNUSUAL, WORD_DIGITS, Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import CodedText, Text, picked

WORD = 1 << 64
ONE_WORD_DIGITS, TWO_WORD_DIGITS = 19, 39


class Numbers:
    """Holds numbers as (high * 2^64 + low) / 10^places, with `low` unsigned.

    Negative places mark a cell that has no number: see `codes`.
    """

    def __init__(self, lows: Integers, highs: Integers, places: Integers) -> None:
        self.lows, self._highs, self._places = lows, highs, places

    @property
    def highs(self) -> Integers:
        return self._highs

    @property
    def places(self) -> Integers:
        return self._places

    @property
    def words(self) -> tuple[Integers, Integers, Integers]:
        """Return the lows, highs and places in the form that `loops.accumulate` takes."""
        return self.lows, self._highs, self._places

    @staticmethod
    def parse(text: Text, mark: str | None) -> tuple["Numbers", int]:
        """Parse the cells into numbers that may be changed, and count the UNUSUAL cells.

        `mark` is the decimal mark. Without one, only whole numbers are read.
        """
        numbers, unusual = parse_numbers(text, mark)
        return numbers.copy() if isinstance(numbers, NarrowNumbers) else numbers, unusual

    def copy(self) -> "Numbers":
        """Return the same numbers in arrays that may be changed."""
        return Numbers(self.lows.copy(), self.highs.copy(), self.places.copy())

    def __len__(self) -> int:
        return len(self.lows)

    def __getitem__(self, rows: Mask | np.ndarray[Any, Any]) -> "Numbers":
        return Numbers(self.lows[rows], self.highs[rows], self.places[rows])

    def __setitem__(self, rows: np.ndarray[Any, Any], other: "Numbers") -> None:
        self.lows[rows], self.highs[rows], self.places[rows] = other.lows, other.highs, other.places

    def within(self, bound: Fraction, lower: bool) -> Mask:
        """Return which numbers are at least `bound` if it is `lower`, or else at most `bound`."""
        in_range = np.zeros(len(self), np.bool_)
        for places in np.flatnonzero(np.bincount(self.places.clip(0))).tolist():
            least = math.ceil(bound * 10**places) if lower else math.floor(bound * 10**places) + 1
            high, low = divmod(least, WORD)
            above = (self.highs > high) | (
                (self.highs == high) & (self.lows.view(np.uint64) >= low)
            )
            in_range |= (above == lower) & (self.places == places)
        return in_range

    def is_narrow(self) -> Mask:
        """Tell which numbers fit in one signed word."""
        narrow: Mask = self.highs == self.lows >> 63
        return narrow

    def most_places(self) -> int:
        """Return the most decimal places that any number has; a negative count if no cell holds a number."""
        return int(self.places.max(initial=EMPTY))

    def valid(self) -> Mask | None:
        """Return which cells hold a number. None stands for all."""
        return self.places >= 0

    def scaled(self, places: int) -> Integers:
        """Return each number times 10^places, which must fit in one word."""
        scaled = np.empty(len(self), np.int64)
        loops.scale_numbers(self.lows, self.places, places, scaled)
        return scaled

    def whole_digits(self) -> int:
        """Return the most digits that any number has before its decimal mark."""
        most = 0
        for places in range(max(self.places.min(initial=0), 0), self.places.max(initial=-1) + 1):
            if not (these := self.places == places).any():
                continue
            rows = slice(None) if these.all() else these
            lows, highs = self.lows[rows], self.highs[rows]
            if (highs == lows >> 63).all():
                size = max(-int(lows.min()), int(lows.max()))
            else:
                size = np.abs(highs.astype(object) * WORD + lows.astype(object) % WORD).max()
            most = max(most, len(str(size)) - places)
        return most

    def without_trailing_zeros(self) -> "Numbers":
        """Return the same numbers, each with the fewest places."""
        lows, highs, places = self.lows.copy(), self.highs.copy(), self.places.copy()
        narrow = self.is_narrow()
        rows = np.flatnonzero(narrow & (places > 0))
        while len(rows := rows[(lows[rows] % 10 == 0) & (places[rows] > 0)]):
            lows[rows] //= 10
            places[rows] -= 1
        for row in np.flatnonzero(~narrow & (places > 0)).tolist():
            whole = int(highs[row]) * WORD + int(lows[row]) % WORD
            while places[row] and whole % 10 == 0:
                whole, places[row] = whole // 10, places[row] - 1
            highs[row], lows[row] = whole >> 64, (whole + WORD // 2) % WORD - WORD // 2
        return Numbers(lows, highs, places)

    def decimals(self) -> list[Decimal | None]:
        cells = zip(self.lows.tolist(), self.highs.tolist(), self.places.tolist(), strict=True)
        return [
            Decimal(f"{high * WORD + low % WORD}e-{places}") if places >= 0 else None
            for low, high, places in cells
        ]


class NumberShape(NamedTuple):
    """Summarises some narrow numbers: their range of places, their digits, and whether any is empty."""

    has_empty: bool
    fewest_places: int
    most_places: int
    whole_digits: int

    def has_just(self, places: int) -> bool:
        """Tell whether every number has that many places."""
        return self.fewest_places == self.most_places == places

    def may_have(self, places: int) -> bool:
        return self.fewest_places <= places <= self.most_places

    @property
    def is_uniform(self) -> bool:
        """Tell whether every cell has a number, with the same places."""
        return self.has_just(self.most_places) and not self.has_empty


class NarrowNumbers(Numbers):
    """Holds numbers of one word each, which are never changed, so that their outline spares passes over them.

    Those that were read from text are spelt plainly: with no plus, padding, exponent or leading zero.
    """

    def __init__(
        self, lows: Integers, places: Integers | None, outline: NumberShape, is_subset: bool = False
    ) -> None:
        """Take the numbers. The outline of a subset is that of the whole, and may be too wide."""
        if places is None or outline.is_uniform:
            places = np.array([outline.most_places])
        super().__init__(lows, lows[:0], places)
        self.outline, self.is_subset = outline, is_subset

    @property
    def highs(self) -> Integers:
        return self.lows >> 63

    @property
    def places(self) -> Integers:
        return self._places if len(self._places) == len(self) else self._places.repeat(len(self))

    def __getitem__(self, rows: slice | Mask | np.ndarray[Any, Any]) -> "NarrowNumbers":
        places = None if self.outline.is_uniform else picked(self._places, rows)
        return NarrowNumbers(picked(self.lows, rows), places, self.outline, is_subset=True)

    def most_places(self) -> int:
        is_known = len(self) and (self.outline.is_uniform or not self.is_subset)
        return self.outline.most_places if is_known else super().most_places()

    def whole_digits(self) -> int:
        if not self.is_subset:
            return self.outline.whole_digits
        if not (self.outline.is_uniform and len(self)):
            return super().whole_digits()
        size = max(-int(self.lows.min()), int(self.lows.max()))
        return max(0, len(str(size)) - self.outline.most_places)

    def valid(self) -> Mask | None:
        return super().valid() if self.outline.has_empty else None

    def scaled(self, places: int) -> Integers:
        return self.lows if self.outline.has_just(places) else super().scaled(places)

    def within(self, bound: Fraction, lower: bool) -> Mask:
        places = self.outline.most_places
        if places < 0 or places + self.outline.whole_digits > WORD_DIGITS:
            return super().within(bound, lower)
        scaled, limit = self.scaled(places), bound * 10**places
        in_range: Mask = scaled >= math.ceil(limit) if lower else scaled <= math.floor(limit)
        return in_range if (valid := self.valid()) is None else in_range & valid


def spelt_numbers(numbers: Numbers) -> Text:
    """Spell the numbers. Here negative places stand for zeros after the digits."""
    digits = ONE_WORD_DIGITS if numbers.is_narrow().all() else TWO_WORD_DIGITS
    text = Text.slots(len(numbers), len("-.") + digits + int(np.abs(numbers.places).max(initial=0)))
    loops.spell_numbers(numbers.lows, numbers.highs, numbers.places, *text.spans)
    return text


class NumberText(Text):
    """Holds a column of plain numbers by their values, and spells them only when its text is asked for."""

    __slots__ = ("mark", "numbers")

    def __init__(self, numbers: NarrowNumbers, mark: str, strings: Mask | None = None) -> None:
        self.numbers, self.mark, self.strings, self.content_flags = numbers, mark, strings, 0

    def __getattr__(self, name: str) -> Any:
        if name not in ("data", "starts", "ends"):
            raise AttributeError(name)
        text = spelt_numbers(self.numbers)
        if self.mark != ".":
            np.putmask(text.data, text.data == ord("."), ord(self.mark))
        self.data, self.starts, self.ends = text.emptied(~self.filled()).spans
        return getattr(self, name)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | Mask | np.ndarray[Any, Any]) -> Text:
        strings = None if self.strings is None else self.strings[rows]
        return NumberText(self.numbers[rows], self.mark, strings)

    def cell(self, row: int) -> bytes:
        return self[np.array([row])].to_list()[0]

    def filled(self) -> Mask:
        valid = self.numbers.valid()
        return np.ones(len(self), np.bool_) if valid is None else valid

    def trimmed(self) -> Text:
        return self


def parse_numbers(text: Text, mark: str | None) -> tuple[Numbers, int]:
    """Parse the cells, and count the UNUSUAL ones. If all are plain or empty, they are NarrowNumbers."""
    if isinstance(text, NumberText) and mark:
        if mark == text.mark or text.numbers.outline.most_places <= 0:
            return text.numbers, 0
    elif isinstance(text, CodedText):
        of_values, _ = parse_numbers(text.values, mark)
        of_rows = of_values[text.indexes]
        if not isinstance(of_rows, NarrowNumbers):
            return of_rows, int(np.count_nonzero(of_rows.places == UNUSUAL))
        of_rows.is_subset = not text.uses_all
        return of_rows, 0
    plain, rows = parse_plain_numbers(text, mark)
    if not len(rows):
        return plain, 0
    numbers = Numbers(plain.lows, plain.highs, plain.places)
    flagged = Numbers(*np.empty((3, len(rows)), np.int64))
    unusual = loops.parse_numbers(*text[rows].spans, ord(mark) if mark else -1, *flagged.words)
    numbers[rows] = flagged
    return numbers, unusual


def parse_plain_numbers(text: Text, mark: str | None) -> tuple[NarrowNumbers, Integers]:
    """Return the numbers that are spelt plainly, and the rows of all other cells, which count as empty."""
    mark_byte, summary = ord(mark) if mark else -1, np.empty(4, np.int64)
    lows, places = np.empty(len(text), np.int64), np.empty(len(text), np.int64)
    room, others = np.empty(3 * TILE, np.uint64), np.empty(0, np.int64)
    if loops.parse_plain_numbers(*text.spans, mark_byte, room, lows, places, summary):
        others = np.flatnonzero(places == UNUSUAL)
        places[others] = EMPTY
    empty, *outline = summary.tolist()
    return NarrowNumbers(lows, places, NumberShape(empty + len(others) > 0, *outline)), others

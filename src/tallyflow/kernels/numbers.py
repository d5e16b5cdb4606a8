"""Stores a column of exact decimal numbers."""

import math
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from tallyflow.kernels.codes import Integers, Mask
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text

WORD = 1 << 64


@dataclass(slots=True)
class Numbers:
    """Holds numbers as (high * 2^64 + low) / 10^places, with `low` unsigned.

    Negative places mark a cell that has no number: see `codes`.
    """

    lows: Integers
    highs: Integers
    places: Integers

    @classmethod
    def parse(cls, text: Text, mark: str | None) -> tuple["Numbers", int]:
        """Parse the cells, and return their numbers and the count of UNUSUAL cells.

        `mark` is the decimal mark. Without one, only whole numbers are read.
        """
        lows, highs, places = np.empty((3, len(text)), np.int64)
        unusual = loops.parse_numbers(*text.spans, ord(mark) if mark else -1, lows, highs, places)
        return cls(lows, highs, places), unusual

    def __len__(self) -> int:
        return len(self.places)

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
        """Tell which fit in one signed word."""
        narrow: Mask = self.highs == self.lows >> 63
        return narrow

    def whole_digits(self) -> int:
        """Return the most digits that any has before its decimal mark."""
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

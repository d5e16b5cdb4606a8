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

    def decimals(self) -> list[Decimal | None]:
        cells = zip(self.lows.tolist(), self.highs.tolist(), self.places.tolist(), strict=True)
        return [
            Decimal(f"{high * WORD + low % WORD}e-{places}") if places >= 0 else None
            for low, high, places in cells
        ]

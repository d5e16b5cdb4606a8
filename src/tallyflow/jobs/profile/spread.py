"""Keeps the range, total and histogram of a column's values under one type. All add up over files."""

import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from tallyflow.kernels.codes import Floats, Integers
from tallyflow.kernels.numbers import WORD, Numbers

MOST_BINS = 40
FINEST = -40  # the exponent of the narrowest bin


@dataclass
class Spread:
    """Holds the range, total and histogram of some values.

    Bin n holds the values from n * 2^exponent on, so that finer bins join into wider ones.
    """

    least: Fraction
    greatest: Fraction
    total: Fraction
    places: int = 0
    exponent: int = FINEST
    bins: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of_numbers(cls, numbers: Numbers, weights: Integers | None) -> "Spread":
        integers = numbers.lows
        if (numbers.highs != integers >> 63).any():
            integers = numbers.highs.astype(object) * WORD + integers.astype(object) % WORD
        spreads = []
        kinds = np.flatnonzero(np.bincount(numbers.places)).tolist()
        for places in kinds:
            rows = numbers.places == places if len(kinds) > 1 else slice(None)
            spreads.append(
                cls.of(integers[rows], None if weights is None else weights[rows], places)
            )
        return sum(spreads[1:], spreads[0])

    @classmethod
    def of(cls, integers: np.ndarray, weights: Integers | None, places: int = 0) -> "Spread":
        least, greatest, unit = int(integers.min()), int(integers.max()), Fraction(1, 10**places)
        count = len(integers) if weights is None else int(weights.sum())
        exact = integers.astype(object) if max(-least, greatest) * count >= 2**63 else integers
        total = int(exact.sum() if weights is None else exact @ weights)
        spread = cls(least * unit, greatest * unit, total * unit, places)
        spread._fill(integers.astype(np.float64) / 10.0 ** min(places, 300), weights)
        return spread

    def _fill(self, values: Floats, weights: Integers | None) -> None:
        low, high = float(values.min()), float(values.max())
        self.exponent = max(FINEST, math.frexp(max(-low, high))[1] - 52)
        while (
            math.floor(high / 2.0**self.exponent) - math.floor(low / 2.0**self.exponent)
            >= MOST_BINS
        ):
            self.exponent += 1
        first = math.floor(low / 2.0**self.exponent)
        indexes = np.floor(values / 2.0**self.exponent).astype(np.int64) - first
        counts = np.bincount(indexes, weights).astype(np.int64).tolist()
        self.bins = Counter({first + n: count for n, count in enumerate(counts) if count})

    def __add__(self, other: "Spread") -> "Spread":
        exponent = max(self.exponent, other.exponent)
        bins = self.widened(exponent) + other.widened(exponent)
        extremes = min(self.least, other.least), max(self.greatest, other.greatest)
        both = Spread(
            *extremes, self.total + other.total, max(self.places, other.places), exponent, bins
        )
        while (max(bins) >> exponent - both.exponent) - (
            min(bins) >> exponent - both.exponent
        ) >= MOST_BINS:
            exponent += 1
        both.bins, both.exponent = both.widened(exponent), exponent
        return both

    def widened(self, exponent: int) -> Counter[int]:
        bins = Counter[int]()
        for index, count in self.bins.items():
            bins[index >> exponent - self.exponent] += count
        return bins

    def to_json(self) -> list[Any]:
        exact = map(str, (self.least, self.greatest, self.total))
        return [*exact, self.places, self.exponent, sorted(self.bins.items())]

    @classmethod
    def from_json(cls, stored: list[Any]) -> "Spread":
        least, greatest, total, places, exponent, bins = stored
        exact = Fraction(least), Fraction(greatest), Fraction(total)
        return cls(*exact, places, exponent, Counter(dict(bins)))

"""Tells which cells are equal as numbers, however each is spelt."""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from tallyflow.config.where import is_number
from tallyflow.kernels.codes import ABSENT, Offsets
from tallyflow.kernels.keys import Groups, integers_as_key
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text


def number_keys(numbers: Numbers) -> Text:
    """Return a key for each number that equal numbers share. A cell without one has an empty key."""
    shortest = numbers.without_trailing_zeros()
    keys = integers_as_key(np.column_stack([shortest.places, shortest.lows, shortest.highs]))
    return keys.emptied(numbers.places < 0)


class NumberSet:
    """Holds the numbers among some wanted values, and finds the cells that equal one of them."""

    def __init__(self, values: Iterable[str]) -> None:
        spelt = [value for value in values if is_number(value)]
        numbers = Numbers.parse(Text.of(spelt), ".")[0]
        keys, self.groups = number_keys(numbers), Groups()
        groups = self.groups.number(keys[keys.filled()])
        known = (value for value, places in zip(spelt, numbers.places, strict=True) if places >= 0)
        self.spellings = dict(zip(groups.tolist(), known, strict=True))

    def __bool__(self) -> bool:
        return bool(self.spellings)

    def find(self, numbers: Numbers) -> Offsets:
        """Return the key of `spellings` that each number equals, or ABSENT."""
        if len(self.spellings) > 1:
            return self.groups.find(number_keys(numbers))
        value = Fraction(self.spellings[0])
        equal = numbers.within(value, lower=True) & numbers.within(value, lower=False)
        return np.where(equal, 0, ABSENT).astype(np.uint32)

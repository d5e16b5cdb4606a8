"""`distinct` and `quantiles`: joins a sorted scan of values to the sorted keys of the table."""

from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction

import numpy as np

from tallyflow.jobs.tally.folding import Rows
from tallyflow.jobs.tally.measures import Column, Scale
from tallyflow.kernels.codes import ABSENT, Integers, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.numbers import WORD
from tallyflow.kernels.text import Text
from tallyflow.values.numbers import too_precise

SIGN = np.iinfo(np.int64).min  # flipping it makes an unsigned word sort as a signed one


def sortable_numbers(values: Text, column: str, scale: Scale) -> Text:
    """Return stored numbers at their column's scale, spelt so that they sort in ascending order."""
    places, lows, highs = (integers_of_key(values, place) for place in range(3))
    pairs = np.column_stack([lows, highs])
    if loops.rescale(pairs.ravel(), places, scale.places):
        raise too_precise(column)
    return integers_as_key(np.column_stack([pairs[:, 1], pairs[:, 0] ^ SIGN]))


class SortedValues:
    """Each different key and value with its count of rows, in order. One key may span many batches."""

    def __init__(self, batches: Iterator[Rows], key_columns: int) -> None:
        self.batches, self.key_columns = batches, key_columns
        self.pending: tuple[Text, Text, Integers] | None = None  # keys, values and counts

    def of(self, keys: Text) -> Iterator[tuple[Offsets, Text, Integers]]:
        """Yield the values of the table's next keys, each with its key's place among them."""
        known = Groups.of(keys)
        while batch := self.pending or self._next():
            owners, values, counts = batch
            places = known.find(owners)
            count = int(np.count_nonzero(places != ABSENT))
            yield places[:count], values[:count], counts[:count]
            self.pending = (
                (owners[count:], values[count:], counts[count:]) if count < len(places) else None
            )
            if self.pending:
                return

    def _next(self) -> tuple[Text, Text, Integers] | None:
        if (rows := next(self.batches, None)) is None:
            return None
        *keys, values = split_key(rows.keys, self.key_columns + 1)
        return join_key(keys, len(values)), values, rows.columns["rows"]

    def distinct_counts(self, keys: Text) -> Integers:
        counts = np.zeros(len(keys), np.int64)
        for places, _, _ in self.of(keys):
            counts += np.bincount(places, minlength=len(keys))
        return counts

    def percentiles(
        self, keys: Text, totals: Integers, wanted: list[Decimal], scale: Scale
    ) -> list[Column]:
        """Return, for each percentile, the number at its nearest rank among each key's `totals` numbers."""
        shares = [Fraction(each) / 100 for each in wanted]
        ranks = [np.maximum(1, -(-totals * each.numerator // each.denominator)) for each in shares]
        found = [np.zeros(len(keys), np.int64 if scale.is_narrow else object) for _ in wanted]
        passed = np.zeros(len(keys), np.int64)
        for places, values, counts in self.of(keys):
            running = np.cumsum(counts)
            before_key = (running - counts)[np.searchsorted(places, places)]
            reached = passed[places] + running - before_key
            for numbers, rank in zip(found, ranks, strict=True):
                hits = np.flatnonzero((reached - counts < rank[places]) & (rank[places] <= reached))
                numbers[places[hits]] = _integers(values[hits], scale)
            np.add.at(passed, places, counts)
        return found


def _integers(values: Text, scale: Scale) -> Column:
    highs, lows = integers_of_key(values), integers_of_key(values, 1) ^ SIGN
    return lows if scale.is_narrow else highs.astype(object) * WORD + lows.astype(object) % WORD

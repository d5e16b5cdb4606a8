"""`top`: the keys with the largest value in each time bucket."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tallyflow.jobs.tally.folding import Rows, group_rows
from tallyflow.jobs.tally.measures import Column
from tallyflow.kernels.codes import Integers, Mask, Offsets
from tallyflow.kernels.keys import integers_of_key

FEW_BUCKETS = 32
MOST_SLOT_BITS = 20
ROUNDING = 1e-6  # far more than a sum of floats can lose


class Contributions(NamedTuple):
    """What some entries add to their keys' ranks."""

    times: Integers
    hashes: Offsets  # of the keys without their time
    values: Column


@dataclass(frozen=True)
class TopN:
    count: int
    ranked_by: str
    timed: bool

    def of_all(self, batches: Iterable[Rows]) -> Rows:
        """Return the top rows of batches that share no key."""
        held, size, most = list[Rows](), 0, 100_000
        for batch in batches:
            held.append(batch)
            if (size := size + len(batch.keys)) > most:
                held = [self.among(_joined(held))]
                size, most = len(held[0].keys), max(most, 2 * len(held[0].keys))
        return self.among(_joined(held))

    def among(self, rows: Rows) -> Rows:
        """Return the top rows, by time, then largest first, then by key."""
        rows = self._contenders(rows)
        rows = rows.take(rows.keys.order())
        order = np.argsort(-rows.columns[self.ranked_by], kind="stable")
        order = order[np.argsort(self._times(rows)[order], kind="stable")]
        times = self._times(rows)[order]
        return rows.take(order[np.arange(len(order)) - np.searchsorted(times, times) < self.count])

    def may_reach_top(self, batches: list[Contributions], leading: Rows) -> list[Mask]:
        """Tell which entries could have a key that catches up with `leading`, a result of `among`.

        No key has more than the positive values of all the keys that share a slot with it.
        """
        times, counts = np.unique(self._times(leading), return_counts=True)
        lasts = leading.columns[self.ranked_by][counts.cumsum() - 1].astype(float)
        lasts = np.append(np.where(counts == self.count, lasts, -np.inf), -np.inf)
        size = 1 << min(MOST_SLOT_BITS, sum(len(each.times) for each in batches).bit_length())
        totals, placed = np.zeros(size), []
        for batch in batches:
            places = np.searchsorted(times, batch.times)
            places[np.append(times, 0)[places] != batch.times] = len(times)
            slots = (batch.hashes + places) & (size - 1)
            np.add.at(totals, slots, np.maximum(batch.values, 0).astype(float))
            placed.append((slots, places))
        return [totals[slots] * (1 + ROUNDING) >= lasts[places] for slots, places in placed]

    def _contenders(self, rows: Rows) -> Rows:
        """Return the rows that are not below the last place, which spares sorting the many that are."""
        times, values = self._times(rows), rows.columns[self.ranked_by]
        if len(buckets := np.unique(times, sorted=False)) > FEW_BUCKETS:
            return rows
        kept = np.zeros(len(times), np.bool_)
        for bucket in buckets:
            within = values[inside := times == bucket]
            place = max(0, len(within) - self.count)
            kept |= inside & (values >= np.partition(within, place)[place])
        return rows.take(kept)

    def _times(self, rows: Rows) -> np.ndarray:
        return integers_of_key(rows.keys) if self.timed else np.zeros(len(rows.keys), np.int64)


def _joined(batches: list[Rows]) -> Rows:
    return group_rows(batches, dict.fromkeys(batches[0].columns, "sum"))

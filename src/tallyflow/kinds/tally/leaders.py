"""`top`: the keys with the largest value in each time bucket."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tallyflow.kernels.keys import integers_of_key
from tallyflow.kinds.tally.folding import Rows, fold_rows

FEW_BUCKETS = 32


@dataclass(frozen=True)
class Leaders:
    count: int
    ranked_by: str
    timed: bool

    def of_all(self, batches: Iterable[Rows]) -> Rows:
        """No key is in two of the batches."""
        held, size, most = list[Rows](), 0, 100_000
        for batch in batches:
            held.append(batch)
            if (size := size + len(batch.keys)) > most:
                held = [self.among(_joined(held))]
                size, most = len(held[0].keys), max(most, 2 * len(held[0].keys))
        return self.among(_joined(held))

    def among(self, rows: Rows) -> Rows:
        """By time, then largest first, then by key."""
        rows = self._contenders(rows)
        rows = rows.only(rows.keys.order())
        order = np.argsort(-rows.columns[self.ranked_by], kind="stable")
        order = order[np.argsort(self._times(rows)[order], kind="stable")]
        times = self._times(rows)[order]
        return rows.only(order[np.arange(len(order)) - np.searchsorted(times, times) < self.count])

    def _contenders(self, rows: Rows) -> Rows:
        """Spares sorting the many keys that are below the last place."""
        times, values = self._times(rows), rows.columns[self.ranked_by]
        if len(buckets := np.unique(times, sorted=False)) > FEW_BUCKETS:
            return rows
        kept = np.zeros(len(times), np.bool_)
        for bucket in buckets:
            within = values[inside := times == bucket]
            place = max(0, len(within) - self.count)
            kept |= inside & (values >= np.partition(within, place)[place])
        return rows.only(kept)

    def _times(self, rows: Rows) -> np.ndarray:
        return integers_of_key(rows.keys) if self.timed else np.zeros(len(rows.keys), np.int64)


def _joined(batches: list[Rows]) -> Rows:
    return fold_rows(batches, dict.fromkeys(batches[0].columns, "sum"))

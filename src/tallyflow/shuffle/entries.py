"""Holds keys with integer values, and converts them to and from their stored form."""

import base64
from typing import NamedTuple

import numpy as np

from tallyflow.kernels.codes import SLACK, Bytes, Integers, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import Groups, hashes
from tallyflow.kernels.text import Text, buffer, offsets, padded

BUCKET_BITS = 10
BUCKETS = 1 << BUCKET_BITS
MOST_KEYS = 1 << 18
MOST_KEY_BYTES = 32 << 20


class Entries(NamedTuple):
    """Pairs each key with a row of integers."""

    keys: Text
    values: Integers  # a row for each key

    @classmethod
    def of_keys(cls, keys: Text) -> "Entries":
        return cls(keys, np.empty((len(keys), 0), np.int64))

    def take(self, rows: np.ndarray) -> "Entries":
        """Return the entries at `rows`."""
        return Entries(self.keys[rows], self.values[rows])

    def packed(self, buckets: Offsets | None = None, count: int = 1) -> Text:
        """Return the stored form of the entries, as one cell for each of `count` buckets."""
        rows, width = self.values.shape
        data = buffer(int(self.keys.lengths().sum()) + rows * (5 + 10 * width) + count * SLACK)
        starts, ends = offsets(count), np.zeros(count, np.uint32)
        buckets = np.zeros(rows, np.uint32) if buckets is None else buckets
        loops.pack_entries(
            *self.keys.spans, self.values.ravel(), width, buckets, data, starts, ends
        )
        return Text(data, starts, ends)

    @classmethod
    def unpacked(cls, data: Bytes, size: int, width: int) -> "Entries":
        """Read the stored entries in data[:size], which have `width` values each."""
        most = size // (1 + width)
        starts, ends, values = offsets(most), offsets(most), np.empty((most, width), np.int64)
        rows = loops.unpack_entries(data, size, width, starts, ends, values.ravel())
        return cls(Text(data, starts[:rows], ends[:rows]), values[:rows])

    @classmethod
    def of_inline(cls, inline: str, width: int) -> "Entries":
        """Read the few entries that stand in a partial's record."""
        stored = base64.b64decode(inline)
        return cls.unpacked(padded(stored), len(stored), width)


def bucket_by_hash(keys: Text) -> Offsets:
    """Return each key's bucket. The hash only routes keys, and never decides that two are equal."""
    return hashes(keys) >> np.uint32(32 - BUCKET_BITS)


class Accumulator:
    """Keeps a row of `width` integers, starting at zero, for each distinct key."""

    def __init__(self, width: int = 1) -> None:
        self.groups, self.table = Groups(), np.zeros((0, width), np.int64)

    def number(self, keys: Text) -> Offsets:
        """Return each key's row in `table`, adding rows for new keys."""
        groups = self.groups.number(keys)
        if self.groups.count > len(self.table):
            table = np.zeros((2 * self.groups.count, self.table.shape[1]), np.int64)
            table[: len(self.table)] = self.table
            self.table = table
        return groups

    def count(self, keys: Text) -> Offsets:
        """Add one to the first column for each key, and return each key's row."""
        groups = self.number(keys)
        loops.count_rows(groups, self.table.ravel(), self.table.shape[1])
        return groups

    def count_one(self, key: Text, times: int) -> Offsets:
        """Count one key `times` times, and return its row that many times."""
        group = self.number(key)
        self.table[group, 0] += times
        return group.repeat(times)

    def add(self, entries: Entries) -> None:
        groups = self.number(entries.keys)
        for column in range(self.table.shape[1]):
            np.add.at(self.table[:, column], groups, entries.values[:, column])

    def is_full(self) -> bool:
        return self.groups.count > MOST_KEYS or self.groups.size > MOST_KEY_BYTES

    def entries(self) -> Entries:
        return Entries(self.groups.keys(), self.table[: self.groups.count])

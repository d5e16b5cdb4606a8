"""Counts the colliding groups in some buckets. Both engines run exactly this."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallyflow.kernels.codes import Offsets
from tallyflow.kernels.keys import Groups, hashes, join_key, split_key
from tallyflow.kernels.text import Text, padded
from tallyflow.shuffle.entries import Accumulator, Entries, bucket_by_hash
from tallyflow.shuffle.reader import BucketRange, EntryParts
from tallyflow.store.files import write_whole

COUNTED_AT_ONCE = 600_000  # bytes of entries, whose table then fits the processor's cache
MOST_HELD = 128 << 20  # a larger bucket is counted in several passes
FEWEST_TASKS, MOST_TASKS = 8, 64


@dataclass(frozen=True)
class Keys:
    """Describes a stored key: its compared values, followed with `ignore_case` by their spellings."""

    compared: int
    ignore_case: bool

    def compared_part(self, keys: Text) -> Text:
        if not self.ignore_case:
            return keys
        return join_key(split_key(keys, 2 * self.compared)[: self.compared], len(keys))

    def route(self, keys: Text) -> Offsets:
        return bucket_by_hash(self.compared_part(keys))

    def first(self, keys: Text, count: int) -> Text:
        """Return keys of the same form, with only the first `count` values."""
        columns = split_key(keys, self.compared * (1 + self.ignore_case))
        return join_key(columns[:count] + columns[self.compared :][:count], len(keys))

    def written(self, keys: Text) -> list[Text]:
        columns = split_key(keys, self.compared * (1 + self.ignore_case))
        return columns[self.compared :] if self.ignore_case else columns

    def with_spellings_united(self, entries: Entries) -> Entries:
        """Unite the entries that differ in case, under the spelling of each value that sorts first."""
        if not self.ignore_case:
            return entries
        groups = Groups()
        numbers = groups.number(self.compared_part(entries.keys))
        totals = np.zeros((groups.count, entries.values.shape[1]), np.int64)
        np.add.at(totals, numbers, entries.values)
        columns = split_key(groups.keys(), self.compared)
        for column in self.written(entries.keys):
            order = column.order()
            columns.append(column[order[np.unique(numbers[order], return_index=True)[1]]])
        return Entries(join_key(columns, groups.count), totals)


@dataclass(frozen=True)
class Counting:
    """Divides the buckets into tasks, each of which leaves its colliding groups in `folder`."""

    parts: EntryParts
    size: int
    keys: Keys
    by: int  # how many of the compared columns are the table's keys
    folder: Path

    @property
    def steps(self) -> list[BucketRange]:
        return self.parts.ranges(max(FEWEST_TASKS, self.size // COUNTED_AT_ONCE))

    @property
    def tasks(self) -> int:
        return min(len(self.steps), max(MOST_TASKS, self.size // MOST_HELD))

    def count(self, task: int) -> None:
        """Store this task's groups with their sizes, and its people and groups for each key."""
        packed, totals = [], Accumulator(2)
        for step in self.steps[task :: self.tasks]:
            passes = math.ceil(self.size / self.parts.buckets / MOST_HELD) or 1
            for number in range(passes):
                groups = self._groups(step, number, passes)
                packed.append(groups.packed().cell(0))
                people = np.column_stack([groups.values, np.ones(len(groups.keys), np.int64)])
                totals.add(Entries(self.keys.first(groups.keys, self.by), people))
        write_whole(self.folder / f"{task}.groups", *packed)
        write_whole(self.folder / f"{task}.totals", totals.entries().packed().cell(0))

    def groups(self, task: int) -> Entries:
        return self._stored(f"{task}.groups", 1)

    def totals(self, task: int) -> Entries:
        return self._stored(f"{task}.totals", 2)

    def _stored(self, name: str, width: int) -> Entries:
        content = (self.folder / name).read_bytes()
        return Entries.unpacked(padded(content), len(content), width)

    def _groups(self, step: BucketRange, number: int, passes: int) -> Entries:
        """Return the keys that occur more than once in some buckets, in one of several passes.

        Each different key is held once, so a name that half of all rows share is cheap.
        """
        sizes = Accumulator()
        for keys, _ in self.parts.pieces(step):
            if passes > 1:
                keys = keys[hashes(self.keys.compared_part(keys)) % passes == number]
            sizes.count(keys)
        entries = self.keys.with_spellings_united(sizes.entries())
        return entries.take(np.flatnonzero(entries.values[:, 0] > 1))

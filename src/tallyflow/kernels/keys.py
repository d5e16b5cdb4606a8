"""Builds keys from several columns, and numbers their groups."""

import math
from collections.abc import Sequence

import numpy as np

from tallyflow.kernels.codes import (
    ABSENT,
    INTEGER_BYTES,
    LOW_BYTES,
    PADDING,
    TILE,
    Integers,
    Mask,
    Offsets,
)
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import ANYTHING, CodedText, Text, buffer, offsets

FIRST_BITS, SPARSE_BITS = 10, 18  # of a table's count of slots
ROWS_A_PAIR = 4  # with fewer, joining all values of coded columns spares too little
MOST_SPARE_BYTES = 256 << 20


def join_key(columns: Sequence[Text], rows: int) -> Text:
    """Join the columns with zero bytes into one key a row, which sorts as the columns do."""
    if len(columns) < 2:
        return columns[0] if columns else Text.repeated(b"", rows)
    coded = [column for column in columns if isinstance(column, CodedText)]
    sizes = [len(column.values) for column in coded]
    if len(coded) < len(columns) or ROWS_A_PAIR * math.prod(sizes) > rows:
        return Text.side_by_side(list(map(_escaped, columns)), zero_between=True)
    indexes = coded[0].indexes
    for column in coded[1:]:
        indexes = indexes * np.uint32(len(column.values)) + column.indexes
    every_pair = np.indices(sizes).reshape(len(sizes), -1)
    values = [column.values[own] for column, own in zip(coded, every_pair, strict=True)]
    return CodedText(join_key(values, len(values[0])), indexes)


def split_key(key: Text, count: int) -> list[Text]:
    """Split keys that `join_key` made back into their `count` columns."""
    if count < 2:
        return [key] * count
    columns, rest = [], Text(key.data, key.starts, key.ends, ANYTHING & ~LOW_BYTES)
    for _ in range(count - 1):
        ends, _ = rest.find(0)
        columns.append(Text(key.data, rest.starts, ends, rest.content_flags))
        rest = Text(key.data, ends + 1, key.ends, rest.content_flags)
    columns.append(rest)
    return list(map(_unescaped, columns)) if key.find(1)[1] else columns


def _escaped(column: Text) -> Text:
    """Escape the bytes 0 and 1 so that 0 can separate columns, keeping the sort order."""
    if not (column.content_flags & LOW_BYTES and (column.find(0)[1] or column.find(1)[1])):
        return column
    return Text.of(
        cell.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1") for cell in column.to_list()
    )


def _unescaped(column: Text) -> Text:
    return Text.of(
        cell.replace(b"\1\1", b"\0").replace(b"\1\2", b"\1") for cell in column.to_list()
    )


def integers_as_key(values: Integers) -> Text:
    """Encode each row's integer, or integers, as a key that sorts as they do."""
    data, step = buffer(values.size * INTEGER_BYTES), INTEGER_BYTES * math.prod(values.shape[1:])
    loops.encode_integers(values.ravel(), data)
    edges = np.arange(0, (len(values) + 1) * step, step, dtype=np.uint32)
    return Text(data, edges[:-1], edges[1:], 0)


def integers_of_key(key: Text, place: int = 0) -> Integers:
    """Decode the integer at `place` of each key that `integers_as_key` made."""
    values = np.empty(len(key), np.int64)
    loops.decode_integers(key.data, key.starts + place * INTEGER_BYTES, values)
    return values


def hashes(keys: Text) -> Offsets:
    """Return a 32-bit hash of each key."""
    key_hashes = offsets(len(keys))
    loops.hash_keys(*keys.spans, key_hashes)
    return key_hashes


class Groups:
    """Numbers distinct keys from 0, in the order in which they first appear."""

    def __init__(self) -> None:
        self.count = 0
        self._slots, self._shift = np.zeros(2 << FIRST_BITS, np.uint64), 64 - FIRST_BITS
        self._known, self._edges = buffer(1 << FIRST_BITS), np.zeros(1 << FIRST_BITS - 2, np.uint32)

    @classmethod
    def of(cls, keys: Text) -> "Groups":
        groups = cls()
        groups.number(keys)
        return groups

    @property
    def size(self) -> int:
        """Return the total length of the keys, in bytes."""
        return int(self._edges[self.count])

    def keys(self) -> Text:
        return Text(self._known, self._edges[: self.count], self._edges[1 : self.count + 1])

    def number(self, keys: Text) -> Offsets:
        """Return the group number of each key, adding the keys that are new."""
        return self._look_up(keys, adding=True)

    def find(self, keys: Text) -> Offsets:
        """Return each key's group number, or ABSENT. Any number of threads may call this."""
        return self._look_up(keys, adding=False)

    def contains(self, keys: Text) -> Mask:
        """Return which of the keys have a group."""
        held: Mask = self.find(keys) != ABSENT
        return held

    def first_rows(self, groups: Offsets, known: int) -> Integers:
        """Return the first row in `groups` of each group whose number is `known` or higher."""
        rows = np.full(self.count - known, -1, np.int64)
        if len(rows):
            loops.find_first_rows(groups, known, rows)
        return rows

    def _look_up(self, keys: Text, adding: bool) -> Offsets:
        if isinstance(keys, CodedText):
            used, of_values = keys.used(), offsets(len(keys.values))
            of_values[used] = self._look_up(keys.values[used], adding)
            return keys.of_rows(of_values)
        counted, groups, done = np.array([self.count]), offsets(len(keys)), 0
        results = counted, np.empty(TILE, np.uint64), groups
        while True:
            table = self._slots, self._shift, self._known, self._edges
            done = loops.number_keys(*keys.spans, *table, adding, done, *results)
            self.count = counted.item()
            if done == len(keys):
                return groups
            self._make_room(keys.ends.item(done) - keys.starts.item(done))

    def _make_room(self, length: int) -> None:
        """Make room for one more key. A small table is kept sparse, and a large one two thirds full."""
        if self.count + 1 >= len(self._edges):
            is_small = 64 - self._shift < SPARSE_BITS
            bits = 64 - self._shift + (2 if is_small else 1)
            slots = np.zeros(2 << bits, np.uint64)
            edges = offsets(1 << bits - 2 if bits < SPARSE_BITS else (2 << bits) // 3)
            loops.move_slots(self._slots, slots, 64 - bits)
            edges[: self.count + 1] = self._edges[: self.count + 1]
            self._slots, self._shift, self._edges = slots, 64 - bits, edges
        if self.size + length + PADDING > len(self._known):
            known = buffer(length + self.size + min(3 * self.size, MOST_SPARE_BYTES))
            known[: self.size] = self._known[: self.size]
            self._known = known

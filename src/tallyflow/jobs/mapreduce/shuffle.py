"""Turns mapped lines into keys that sort by partition, by the line's key, then by the rest."""

from collections.abc import Iterable, Iterator

import numpy as np

from tallyflow.kernels.codes import SLACK
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text, buffer, offsets
from tallyflow.shuffle.entries import Accumulator, Entries

WRITTEN_AT_ONCE = 1 << 20


def least_key(partition: int) -> bytes:
    """Return the lowest shuffle key that a partition can have."""
    return partition.to_bytes(2, "big")


def keyed(lines: Entries, partitions: int) -> Entries:
    """Convert lines to shuffle keys. See `loops.to_shuffle_keys`."""
    sizes, starts = lines.keys.lengths() + 2, offsets(len(lines.keys))
    data = buffer(loops.lay_out(sizes, 0, starts) + SLACK)
    loops.to_shuffle_keys(*lines.keys.spans, partitions, data, starts)
    return Entries(Text(data, starts, starts + sizes), lines.values)


def in_order(pieces: Iterable[Entries]) -> Entries:
    """Add up the counts of equal keys, and return the entries sorted by key."""
    counts = Accumulator()
    for piece in pieces:
        counts.add(piece)
    entries = counts.entries()
    return entries.take(entries.keys.order())


def by_partition(entries: Entries) -> Iterator[tuple[int, Entries]]:
    """Yield each partition's number and its share of the sorted entries."""
    data, starts, _ = entries.keys.spans
    numbers, firsts = np.unique(
        data[starts].astype(np.uint16) << 8 | data[starts + 1], return_index=True
    )
    for number, first, beyond in zip(numbers.tolist(), firsts, [*firsts[1:], None], strict=False):
        yield number, Entries(entries.keys[first:beyond], entries.values[first:beyond])


def as_lines(entries: Entries) -> Iterator[memoryview]:
    """Yield the text of each line as often as its count. Each piece overwrites the last."""
    keys, counts, written = entries.keys, entries.values[:, 0].copy(), np.zeros(1, np.int64)
    target, line = buffer(WRITTEN_AT_ONCE + int(keys.lengths().max(initial=0))), 0
    while line < len(keys):
        line = loops.write_lines(*keys.spans, counts, line, target, WRITTEN_AT_ONCE, written)
        yield target.data[: written[0]]

"""Brings entries into the order of their keys, in bounded memory.

A sample of the keys gives limits that cut them into ranges of about equal size. The entries are
spilled with a range for a bucket, and each range is then merged and sorted alone.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar

from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text, offsets
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.reader import EntryParts
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import PartialStore

A = TypeVar("A")
B = TypeVar("B")
RANGE_BYTES = 3 << 20
MOST_RANGES = 8192
SAMPLED_PER_RANGE = 40
LONGEST_LIMIT = 1 << 16  # bytes of a key that a limit keeps

Rekey = Callable[[Entries], Entries]
KeyRange = Callable[[], Iterator[Entries]]


class SortResources(Protocol):
    """Provides the threads and the scratch space that a sort may use."""

    threads: int

    @property
    def scratch(self) -> Callable[[], AbstractContextManager[Path]]: ...


@dataclass(frozen=True)
class Ranges:
    """Holds entries in ranges of keys. All keys of one range come before all of the next."""

    limits: list[bytes]  # the least key that each range but the first could hold
    ranges: list[KeyRange]


@contextmanager
def in_ranges(
    parts: EntryParts, rekey: Rekey, resources: SortResources, fixed_limits: Iterable[bytes] = ()
) -> Iterator[Ranges]:
    """Partition the entries into ranges of the sort keys that `rekey` gives.

    A range ends at each of `fixed_limits`.
    """
    count = min(MOST_RANGES, math.ceil(parts.size() / RANGE_BYTES))
    limits = sorted({*fixed_limits, *_limits(parts, rekey, count)})
    if not limits:
        yield Ranges([], [lambda: map(rekey, parts.pieces())])
        return
    packed_limits = Text.of(limits).packed()
    with resources.scratch() as folder, ThreadPoolExecutor(resources.threads) as pool:
        writer = EntryWriter(PartialStore(folder), "range", len(limits) + 1)

        def spill(share: int) -> None:
            for piece in replace(parts, paths=parts.paths[share :: resources.threads]).pieces():
                entries, ranks = rekey(piece), offsets(len(piece.keys))
                loops.rank_keys(*entries.keys.spans, *packed_limits, ranks)
                writer.add(entries, ranks)

        list(pool.map(spill, range(resources.threads)))
        spilled = EntryParts(writer.flush(), parts.width, writer.buckets)
        yield Ranges(limits, [partial(spilled.pieces, (n, n + 1)) for n in range(spilled.buckets)])


def _limits(parts: EntryParts, rekey: Rekey, count: int) -> list[bytes]:
    """Return the limits of `count` ranges. Buckets go by hash, so a few are a fair sample."""
    if count < 2:
        return []
    sample: list[bytes] = []
    step = max(1, parts.size() // parts.buckets // (count * SAMPLED_PER_RANGE))  # in bytes
    for bucket in range(parts.buckets):
        for piece in parts.pieces((bucket, bucket + 1)):
            stride = max(1, step * len(piece.keys) // int(piece.keys.ends[-1] + 1))
            sample += (key[:LONGEST_LIMIT] for key in rekey(piece).keys[::stride].to_list())
        if len(sample) >= count * SAMPLED_PER_RANGE // 4:
            break
    sample.sort()
    return [sample[number * len(sample) // count] for number in range(1, count)]


def prefetch_map(work: Callable[[A], B], items: Iterable[A], threads: int) -> Iterator[B]:
    """Yield what `map` would, while threads compute the next few results."""
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

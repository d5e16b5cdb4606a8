"""Reads some buckets of many parts, a piece at a time."""

import base64
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallyflow.kernels.codes import PADDING, Integers, Offsets
from tallyflow.kernels.text import Text, buffer, padded
from tallyflow.shuffle.entries import BUCKETS, Entries, bucket_by_hash
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import Partial, PartialStore

PIECE_BYTES = 1 << 20

BucketRange = tuple[int, int]


class EntryChunk(NamedTuple):
    """Holds entries that were read together, and where each part's entries begin."""

    entries: Entries
    origins: list[tuple[int, int]]  # the byte at which a part's entries begin, and its index

    def parts(self) -> Integers:
        """Return the index of the part that each entry came from."""
        starts, indexes = np.array(self.origins).T
        of_entries: Integers = indexes[np.searchsorted(starts, self.entries.keys.starts) - 1]
        return of_entries


@dataclass(frozen=True)
class EntryParts:
    """Names the files that hold a job's bucketed entries, which have `width` values each."""

    paths: list[str]  # absolute, since Spark's workers start elsewhere
    width: int
    buckets: int = BUCKETS

    @classmethod
    def of(
        cls,
        partials: Iterable[Partial],
        store: PartialStore,
        width: int,
        folder: Path,
        route: Callable[[Text], Offsets] = bucket_by_hash,
    ) -> "EntryParts":
        """Collect a job's parts. Entries stored inline in partials become parts in `folder`."""
        writer, pending, size = EntryWriter(PartialStore(folder), "inline"), list[bytes](), 0

        def write_pending() -> None:
            entries = Entries.unpacked(padded(b"".join(pending)), size, width)
            writer.add(entries, route(entries.keys))

        paths = []
        for partial in partials:
            paths += [str(store.folder / part.name) for part in partial.states.parts]
            pending.append(base64.b64decode(partial.states.inline))
            size += len(pending[-1])
            if size > PIECE_BYTES:
                write_pending()
                pending, size = [], 0
        write_pending()
        return cls([*paths, *writer.flush()], width)

    def size(self) -> int:
        """Return the size of the stored entries, in bytes."""
        return sum(os.path.getsize(path) - 8 * (self.buckets + 1) for path in self.paths)

    def ranges(self, count: int) -> list[BucketRange]:
        """Divide the buckets into at most `count` ranges of about equal length."""
        count = max(1, min(count, self.buckets))
        return list(pairwise(number * self.buckets // count for number in range(count + 1)))

    def pieces(self, wanted: BucketRange | None = None) -> Iterator[Entries]:
        """Yield the entries of the `wanted` buckets, or of all, in pieces of a few megabytes."""
        return (piece.entries for piece in self.traced_pieces(wanted))

    def traced_pieces(self, wanted: BucketRange | None = None) -> Iterator[EntryChunk]:
        """Yield the same entries as `pieces`, with the parts that they came from."""
        data, size, origins = buffer(0), 0, list[tuple[int, int]]()
        for number, path in enumerate(self.paths):
            with open(path, "rb", buffering=0) as file:
                for start, stop in self._byte_ranges(file.fileno(), wanted or (0, self.buckets)):
                    if size + stop - start + PADDING > len(data):
                        if size:
                            yield EntryChunk(Entries.unpacked(data, size, self.width), origins)
                        data, size, origins = buffer(max(PIECE_BYTES, stop - start)), 0, []
                    origins.append((size, number))
                    size += os.preadv(file.fileno(), [data[size : size + stop - start].data], start)
        if size:
            yield EntryChunk(Entries.unpacked(data, size, self.width), origins)

    def _byte_ranges(self, descriptor: int, wanted: BucketRange) -> Iterator[tuple[int, int]]:
        """Yield the byte ranges of the buckets, in runs of whole buckets that fit a piece."""
        first, beyond = wanted
        edges = memoryview(os.pread(descriptor, 8 * (beyond - first + 1), 8 * first)).cast("q")
        header, start = 8 * (self.buckets + 1), edges[0]
        if edges[-1] - start > PIECE_BYTES:
            for edge, following in pairwise(edges):
                if following - start > PIECE_BYTES and edge > start:
                    yield header + start, header + edge
                    start = edge
        if edges[-1] > start:
            yield header + start, header + edges[-1]

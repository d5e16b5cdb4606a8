"""Gathers entries into parts. A part is the offsets of its buckets, as words, then the buckets."""

import base64
import threading

import numpy as np

from tallyflow.kernels.codes import Bytes, Integers, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.text import Text, buffer, padded
from tallyflow.shuffle.entries import BUCKETS, Entries, bucket_by_hash
from tallyflow.store.partials import INLINE_BYTES, SMALL_PART, Part, Partial, PartialStore

PART_BYTES = 24 << 20


class EntryWriter:
    """Buffers entries and writes them as parts. Any number of threads may add entries."""

    def __init__(self, store: PartialStore, name: str, buckets: int = BUCKETS) -> None:
        self.store, self.name, self.buckets = store, name, buckets
        self.lock = threading.Lock()
        self.held: list[Text] = []
        self.size = self.rows = 0
        self.parts: list[Part] = []

    def add(self, entries: Entries, buckets: Offsets | None = None) -> None:
        """Add entries to the given `buckets`, or by default to those of their keys' hashes."""
        packed = entries.packed(
            bucket_by_hash(entries.keys) if buckets is None else buckets, self.buckets
        )
        with self.lock:
            self.held.append(packed)
            self.size += int(packed.ends[-1])
            self.rows += len(entries.keys)
            if self.size < PART_BYTES:
                return
            held, rows = self._take()
        self._write(*_joined(held), rows)

    def resume(self, parts: list[Part]) -> None:
        """Start with earlier parts. If the last is small, it is written anew with what is added."""
        self.parts = list(parts)
        if parts and parts[-1].size < SMALL_PART:
            last = self.parts.pop()
            stored = (self.store.folder / last.name).read_bytes()
            edges = np.frombuffer(stored, np.int64, self.buckets + 1)
            starts, ends = edges[:-1].astype(np.uint32), edges[1:].astype(np.uint32)
            self.held.append(Text(padded(stored[edges.nbytes :]), starts, ends))
            self.size, self.rows = int(edges[-1]), last.rows

    def finish(self, partial: Partial) -> None:
        """Write what is left, and list the parts in `partial`.

        A few entries go inline into the partial's record instead, which is far quicker to load.
        """
        held, rows = self._take()
        if rows:
            edges, data = _joined(held)
            if len(data) <= INLINE_BYTES and not self.parts:
                partial.states.inline = base64.b64encode(data.data).decode()
            else:
                self._write(edges, data, rows)
        partial.states.parts = self.parts

    def flush(self) -> list[str]:
        """Write what is left, and return the paths of all parts."""
        held, rows = self._take()
        if rows:
            self._write(*_joined(held), rows)
        return [str(self.store.folder / part.name) for part in self.parts]

    def _take(self) -> tuple[list[Text], int]:
        taken, self.held, self.size, self.rows = (self.held, self.rows), [], 0, 0
        return taken

    def _write(self, edges: Integers, data: Bytes, rows: int) -> None:
        self.parts.append(self.store.save_part(self.name, rows, edges.data.cast("B"), data.data))


def _joined(held: list[Text]) -> tuple[Integers, Bytes]:
    """Merge packed batches bucket by bucket, and return the buckets' offsets and bytes."""
    edges = np.zeros(len(held[0]) + 1, np.int64)
    np.cumsum(sum(packed.lengths() for packed in held), out=edges[1:])
    data, cursors = buffer(int(edges[-1])), edges[:-1].astype(np.uint32)
    for packed in held:
        loops.place_cells(*packed.spans, data, cursors)
    return edges, data[: edges[-1]]

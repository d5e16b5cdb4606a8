"""A rows job's side of the scan: each row is stored as a key, in input order."""

import base64
import threading
from functools import partial
from pathlib import Path

from xopen import zstd  # type: ignore[attr-defined]

from tallyflow.config.base import normalize_name
from tallyflow.jobs.rows import WrittenRows
from tallyflow.kernels.keys import integers_as_key, join_key
from tallyflow.kernels.text import Text
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.shuffle.entries import Entries
from tallyflow.store.partials import INLINE_BYTES, SMALL_PART, Part, Partial

PART_BYTES = 16 << 20


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, WrittenRows)
    return RowCollector(scan, root, partial(RowsAggregator, scan.output))


class RowsAggregator(Aggregator):
    def __init__(self, output: WrittenRows, destination: Destination) -> None:
        self.output, self.sampled = output, destination.is_sample
        self.store, self.draft_name = destination.store, destination.partial.name
        self.lock = threading.Lock()
        self.names: list[str] = []
        self.early: dict[int, tuple[bytes, int]] = {}  # blocks that wait for their turn
        self.held: list[tuple[bytes, int]] = []
        self.turn = self.size = 0
        self.parts: dict[int, Part] = {}

    def start(self, file: FileColumns, added: list[str]) -> None:
        every = {
            normalize_name(name): name
            for name in [*file.header.computed, *file.header.columns, *added]
        }
        self.names = list(self.output.select) or list(every.values())

    def resume(self, earlier: Partial) -> None:
        parts = list(earlier.states.parts)
        if not parts:
            self.held = [(base64.b64decode(earlier.states.inline), earlier.counts.matched)]
        elif parts[-1].size < SMALL_PART:
            last = parts.pop()
            self.held = [(zstd.decompress((self.store.folder / last.name).read_bytes()), last.rows)]
        self.size = sum(len(each) for each, _ in self.held)
        self.parts = dict(enumerate(parts, -len(parts)))

    def add(self, turn: int, rows: Selection) -> None:
        keys = join_key([self._column(rows, name) for name in self.names], len(rows))
        packed = Entries.of_keys(keys).packed().cell(0)
        with self.lock:
            self.early[turn] = packed, len(rows)
            while self.turn in self.early:
                self.held.append(self.early.pop(self.turn))
                self.turn, self.size = self.turn + 1, self.size + len(self.held[-1][0])
            if self.size < PART_BYTES or self.sampled:
                return
            full, place, self.held, self.size = self.held, self.turn, [], 0
        self._write(place, full)

    def finish(self, partial: Partial) -> None:
        if self.size <= INLINE_BYTES and not self.parts:
            partial.states.inline = base64.b64encode(
                b"".join(each for each, _ in self.held)
            ).decode()
        elif self.size:
            self._write(self.turn + 1, self.held)
        partial.states.facts = self.names
        partial.states.parts = [self.parts[place] for place in sorted(self.parts)]

    def _column(self, rows: Selection, name: str) -> Text:
        if normalize_name(name) in rows.file.header.computed:
            return integers_as_key(rows.times(name) >> 1)
        return rows.written(name if self.output.select else rows.columns.ref_of_own(name))

    def _write(self, place: int, blocks: list[tuple[bytes, int]]) -> None:
        content = zstd.compress(b"".join(each for each, _ in blocks), 1)
        self.parts[place] = self.store.save_part(
            self.draft_name, sum(n for _, n in blocks), content
        )

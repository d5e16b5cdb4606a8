"""Scans a file for a profile. While a column has few values, only the different ones are typed."""

import hashlib
import json
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.jobs.profile import ColumnProfiles
from tallyflow.jobs.profile.candidates import Candidates
from tallyflow.jobs.profile.facts import LONGEST_SHOWN, CellFacts
from tallyflow.kernels.text import Text, padded
from tallyflow.plan.scan import Scan
from tallyflow.scan.file_columns import FileColumns
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.shuffle.entries import Accumulator, Entries
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.values.amounts import without_format_signs

MOST_VALUES = 2_000_000  # over all columns
LONGEST_VALUE = 5 * LONGEST_SHOWN  # bytes; a longer one is counted by its start and its digest


class StoredProfile(NamedTuple):
    """Holds one column's profile of one file, which a partial stores inline.

    The counted values of all its columns stand end to end in one part.
    """

    name: str
    is_own: bool  # and neither derived nor looked up
    empty: int
    facts: list[Any]
    limit: int
    size: int | None  # the bytes of its values; None if they were more than the limit
    commas_may_be_decimal: bool


def stored_columns(
    partial: Partial, store: PartialStore
) -> Iterator[tuple[StoredProfile, Entries | None]]:
    """Yield each column of a partial with its counted values, unless those were too many."""
    with (store.folder / partial.states.parts[0].name).open("rb") as values:
        for column in map(StoredProfile._make, json.loads(partial.states.inline)):
            size = column.size
            yield (
                column,
                None if size is None else Entries.unpacked(padded(values.read(size)), size, 1),
            )


class ColumnProfiler:
    """Profiles one column of one file, and counts its different values up to a limit."""

    def __init__(self, name: str, limit: int, candidates: Candidates) -> None:
        self.name, self.limit, self.candidates = name, limit, candidates
        self.lock, self.facts, self.empty = threading.Lock(), CellFacts(), 0
        self.values: Accumulator | None = Accumulator()

    def resume(self, stored: StoredProfile, values: Entries | None) -> None:
        self.empty = stored.empty
        if values is None:
            self.facts, self.values = CellFacts.from_json(stored.facts), None
        elif self.values:  # they give its facts again at the end
            self.values.add(values)

    def add(self, cells: Text) -> None:
        filled = cells.filled()
        cells = cells if filled.all() else cells[filled]
        with self.lock:
            self.empty += len(filled) - len(cells)
            if not self.values:
                self.facts.add(cells, None, self.candidates)
                return
            self.values.count(_abridged(cells))
            if self.values.groups.count > self.limit:
                self.finish()
                self.values = None

    def finish(self) -> Entries | None:
        if not self.values:
            return None
        entries = self.values.entries()
        self.facts.add(entries.keys, entries.values[:, 0], self.candidates)
        return entries


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, ColumnProfiles)
    return RowCollector(scan, root, partial(Profiler, scan.output, Candidates(scan.reading)))


class Profiler(Aggregator):
    """Stores the profile of each column of one file."""

    def __init__(
        self, output: ColumnProfiles, candidates: Candidates, destination: Destination
    ) -> None:
        self.output, self.candidates = output, candidates
        self.store, self.draft_name = destination.store, destination.partial.name

    def start(self, file: FileColumns, added: list[str]) -> None:
        self.own = file.header.columns
        names = {normalize_name(name): name for name in [*self.own, *added]}.values()
        limit = min(self.output.max_distinct, MOST_VALUES // max(len(names), 1))
        self.columns = [ColumnProfiler(name, limit, self.candidates) for name in names]
        self.commas = file.header.commas_may_be_decimal

    def resume(self, earlier: Partial) -> None:
        for column, stored in zip(self.columns, stored_columns(earlier, self.store), strict=True):
            column.resume(*stored)

    def add(self, turn: int, rows: Selection) -> None:
        for column in self.columns:
            column.add(without_format_signs(rows.written(rows.columns.ref_of_own(column.name))))

    def finish(self, partial: Partial) -> None:
        stored, packed, own = [], [], set(self.own)
        for column in self.columns:
            entries = column.finish()
            packed.append(entries.packed().cell(0) if entries else b"")
            counts = (
                column.empty,
                column.facts.to_json(),
                column.limit,
                len(packed[-1]) if entries else None,
            )
            stored.append(StoredProfile(column.name, column.name in own, *counts, self.commas))
        partial.states.inline = json.dumps(stored)
        partial.states.parts = [self.store.save_part(self.draft_name, 0, *packed)]


def _abridged(cells: Text) -> Text:
    rows = np.flatnonzero(cells.lengths() > LONGEST_VALUE)
    short = (
        f"{cell.decode()[:LONGEST_SHOWN]} {hashlib.sha256(cell).hexdigest()}"
        for cell in cells[rows].to_list()
    )
    return cells.replaced(rows, Text.of(short)) if len(rows) else cells

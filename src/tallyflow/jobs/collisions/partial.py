"""Scans a file for a collisions job: each row's compared values become a key in the keyed store."""

from functools import partial
from pathlib import Path

from tallyflow.jobs.collisions import ComparedValues
from tallyflow.jobs.collisions.count import Keys
from tallyflow.kernels.keys import join_key
from tallyflow.plan.scan import Scan
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.shuffle.entries import Entries, bucket_by_hash
from tallyflow.shuffle.writer import EntryWriter
from tallyflow.store.partials import Partial
from tallyflow.values.cells import case_folded


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, ComparedValues)
    return RowCollector(scan, root, partial(CollisionsAggregator, scan.output))


class CollisionsAggregator(Aggregator):
    """Stores a key for each row. With `ignore_case`, the written values follow the folded ones."""

    def __init__(self, output: ComparedValues, destination: Destination) -> None:
        self.output, self.writer = (
            output,
            EntryWriter(destination.store, destination.partial.name),
        )

    def resume(self, earlier: Partial) -> None:
        self.writer.resume(earlier.states.parts)
        entries = Entries.of_inline(earlier.states.inline, 0)
        keys = Keys(len(self.output.columns()), self.output.ignore_case)
        self.writer.add(entries, keys.route(entries.keys))

    def add(self, turn: int, rows: Selection) -> None:
        names, matched = self.output.columns(), len(rows)
        for name in names:
            rows.keep(rows.text(name).filled())
        rows.unkeyed = matched - len(rows)
        written = [rows.text(name) for name in names]
        compared = list(map(case_folded, written)) if self.output.ignore_case else written
        keys = join_key(compared, len(rows))
        stored = join_key(compared + written, len(rows)) if self.output.ignore_case else keys
        self.writer.add(Entries.of_keys(stored), bucket_by_hash(keys))

    def finish(self, partial: Partial) -> None:
        self.writer.finish(partial)

"""A tally's side of the scan: accumulates each thread's rows by key."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path

import numpy as np

from tallyflow.jobs.tally import Keyed, Values
from tallyflow.jobs.tally.extremes import TimeRange, read_ordered
from tallyflow.jobs.tally.layout import Layout
from tallyflow.jobs.tally.measures import Min, Scale
from tallyflow.kernels.codes import NO_TIME, Integers, Offsets
from tallyflow.kernels.keys import integers_as_key, join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.plan.scan import Scan
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.shuffle.entries import Accumulator, Entries
from tallyflow.shuffle.reader import Parts
from tallyflow.shuffle.writer import PartWriter
from tallyflow.store.partials import Part, Partial
from tallyflow.values.cells import as_people_see_it
from tallyflow.values.zones import SECOND

# Since 1980 every zone has been a whole number of quarter hours from UTC, so times can be stored
# by the quarter hour and still be put into the buckets of any zone.
QUARTER_HOUR = 2 * 900 * SECOND
MINUTE = 2 * 60 * SECOND
YEAR_1980 = 2 * 315_532_800 * SECOND
REOPENED_KEYS = 1 << 18
FEW_ROWS_A_KEY = 1.2  # below this, grouping costs a scan more than it spares the merge
UNGROUPED_ROWS = 1 << 21  # after these, grouping gets another try


def collector(scan: Scan, root: Path) -> RowCollector:
    assert isinstance(scan.output, Keyed)
    return RowCollector(scan, root, partial(KeyedAggregator, scan.output, Layout(scan.output)))


class KeyedAggregator(Aggregator):
    def __init__(self, output: Keyed, layout: Layout, destination: Destination) -> None:
        self.output, self.layout, self.is_sample = output, layout, destination.is_sample
        self.time_step = MINUTE if output.by_minute else QUARTER_HOUR
        self.writer = PartWriter(destination.store, destination.partial.name)
        # By thread, so that a sample is stored alike however its blocks were cut.
        self.held = defaultdict[int, Accumulator](lambda: Accumulator(layout.width))
        self.scales: list[list[Scale]] = []
        self.left_ungrouped = defaultdict[int, int](int)  # rows yet to store so, by thread
        self.untrimmed: list[
            int
        ] = []  # the key's columns that are trimmed only once they are grouped

    def resume(self, earlier: Partial) -> None:
        """Put the last entries back into an accumulator, where they meet the new rows of their keys."""
        layout, kept, reopened = self.layout, list(earlier.states.parts), list[Part]()
        while kept and sum(each.rows for each in (*reopened, kept[-1])) <= REOPENED_KEYS:
            reopened.append(kept.pop())
        self.writer.parts = kept
        for entries in self._entries_of(kept):
            self._note_scales(entries)
        accumulator = self.held[threading.get_ident()]
        inline = Entries.of_inline(earlier.states.inline, layout.width)
        for keys, words in [inline, *self._entries_of(reopened)]:
            groups = accumulator.number(keys)
            for measure in layout.measures:
                start = layout.starts[measure.state]
                measure.fold_states(words[:, start:], groups, accumulator.table, start)

    def _entries_of(self, parts: list[Part]) -> Iterator[Entries]:
        paths = [str(self.writer.store.folder / each.name) for each in parts]
        return Parts(paths, self.layout.width).pieces()

    def add(self, turn: int, rows: Selection) -> None:
        output = self.output
        for column in output.number_columns():
            rows.numbers(column)
        # A column of `min` or `max` has a state for numbers and one for times, and uses one.
        unused = {
            (Min if read_ordered(rows, column) else TimeRange)(column).state
            for column in output.ordered
        }
        times = rows.times() if output.timed else None
        if rows.columns.dataset.trim:
            places = enumerate(output.by, output.timed)
            self.untrimmed = [place for place, name in places if not rows.ref(name).is_added]
        accumulator = self._accumulator()
        if isinstance(output, Values):
            self._count_values(accumulator, rows, times, output)
            return
        thread = threading.get_ident()
        if self.left_ungrouped[thread] <= 0:
            groups = self._count(accumulator, rows, times)
            self._fold(rows, groups, accumulator.table, unused)
        elif len(rows):
            self.left_ungrouped[thread] -= len(rows)
            table = np.zeros((len(rows), self.layout.width), np.int64)
            table[:, 0] = 1
            self._fold(rows, np.arange(len(rows), dtype=np.uint32), table, unused)
            self._store(Entries(join_key(self._keys(rows, times), len(rows)), table))

    def _fold(self, rows: Selection, groups: Offsets, table: Integers, unused: set[str]) -> None:
        for measure in self.layout.measures:
            if measure.state not in unused:
                measure.fold(rows, groups, table, self.layout.starts[measure.state])

    def _keys(self, rows: Selection, times: Integers | None) -> list[Text]:
        timed = [] if times is None else [integers_as_key(self._coarse(times))]
        return [*timed, *map(rows.written, self.output.by)]

    def _count(self, accumulator: Accumulator, rows: Selection, times: Integers | None) -> Offsets:
        by = self.output.by
        if len(rows) and not by and (times is None or times.min() == times.max()):
            key = Text.of([b""]) if times is None else integers_as_key(self._coarse(times[:1]))
            return accumulator.count_one(key, len(rows))
        if len(by) == 1 and times is None and (coded := rows.coded(by[0])):
            return accumulator.count_coded(*coded)
        return accumulator.count(join_key(self._keys(rows, times), len(rows)))

    def _count_values(
        self, accumulator: Accumulator, rows: Selection, times: Integers | None, output: Values
    ) -> None:
        if output.as_number:
            numbers = rows.numbers(output.column).exact(output.column)
            values = integers_as_key(np.column_stack([numbers.places, numbers.lows, numbers.highs]))
            present = numbers.places >= 0
        else:
            values = rows.text(output.column)
            present = values.filled()
        keys = join_key([*self._keys(rows, times), values], len(rows))
        accumulator.count(keys if present.all() else keys[present])

    def finish(self, partial: Partial) -> None:
        for accumulator in self.held.values():
            self._store(accumulator.entries())
        self.writer.finish(partial)
        if self.scales and len(self.layout.measures) > 1:
            partial.states.facts = [
                reduce(Scale.join, each) for each in zip(*self.scales, strict=True)
            ]

    def _accumulator(self) -> Accumulator:
        thread = threading.get_ident()
        if self.held[thread].is_full() and not self.is_sample:
            entries = self.held.pop(thread).entries()
            self._store(entries)
            if entries.values[:, 0].sum() < FEW_ROWS_A_KEY * len(entries.keys):
                self.left_ungrouped[thread] = UNGROUPED_ROWS
        return self.held[thread]

    def _store(self, entries: Entries) -> None:
        layout, entries = self.layout, self._trimmed(entries)
        self.writer.add(entries, layout.route(entries.keys))
        self._note_scales(entries)

    def _note_scales(self, entries: Entries) -> None:
        layout = self.layout
        self.scales.append(
            [m.scale_of(entries.values[:, layout.starts[m.state] :]) for m in layout.measures]
        )

    def _trimmed(self, entries: Entries) -> Entries:
        """Trim the keys, which are fewer than their rows. The merge combines those that are now equal."""
        if not self.untrimmed or not entries.keys.may_need_trimming():
            return entries
        columns = split_key(entries.keys, self.layout.key_columns)
        for place in self.untrimmed:
            columns[place] = as_people_see_it(columns[place].inspected())
        return Entries(join_key(columns, len(entries.keys)), entries.values)

    def _coarse(self, times: Integers) -> Integers:
        usual = self.time_step
        if times.min(initial=YEAR_1980) >= YEAR_1980:
            return times // usual * usual + (times & 1)
        step = np.where((times >= YEAR_1980) | (times & 1 == 1), usual, 2 * SECOND)
        return np.where(times == NO_TIME, NO_TIME, times // step * step + (times & 1))

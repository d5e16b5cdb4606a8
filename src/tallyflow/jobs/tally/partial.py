"""A tally's side of the scan: accumulates each thread's rows by key."""

import threading
from collections import defaultdict

import numpy as np

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.tally import Tally
from tallyflow.jobs.tally.layout import Layout
from tallyflow.kernels.codes import GREATEST, LEAST, NO_TIME, PLACES, SUM, Integers, Mask, Offsets
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.keys import integers_as_key, join_key
from tallyflow.kernels.text import Text
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.shuffle.entries import Accumulator
from tallyflow.shuffle.writer import PartWriter
from tallyflow.store.partials import Partial, PartialStore
from tallyflow.values.numbers import too_precise
from tallyflow.values.zones import SECOND

# Since 1980 every zone has been a whole number of quarter hours from UTC, so times can be stored
# by the quarter hour and still be put into the buckets of any zone.
QUARTER_HOUR = 2 * 900 * SECOND
YEAR_1980 = 2 * 315_532_800 * SECOND


class TallyAggregator(Aggregator):
    def __init__(
        self, job: Tally, layout: Layout, store: PartialStore, file_id: str, sampled: bool
    ) -> None:
        self.job, self.layout, self.sampled = job, layout, sampled
        self.writer = PartWriter(store, file_id)
        # By thread and tag, so that a sample is stored alike however its blocks were cut.
        self.held = defaultdict[tuple[int, bytes], Accumulator](lambda: Accumulator(layout.width))
        self.ranges: list[list[tuple[int, float]]] = []

    def add(self, turn: int, rows: Selection) -> None:
        job, layout = self.job, self.layout
        for column in layout.numeric:
            rows.numbers(column)
        times = rows.times() if job.every else None
        accumulator = self._accumulator(b"")
        if layout.tagged:
            keys, untagged = self._keys(rows, times), Text.repeated(b"", len(rows))
            groups = accumulator.count(join_key([*keys, untagged, untagged], len(rows)))
            self._count_values(rows, keys)
        else:
            groups = self._count(accumulator, rows, times)
        for name in layout.numeric:
            numbers, column = rows.numbers(name).exact(name), normalize_name(name)
            if loops.accumulate(
                groups,
                numbers.lows,
                numbers.highs,
                numbers.places,
                accumulator.table.ravel(),
                layout.width,
                layout.starts[column],
                column in layout.summed,
                column in layout.extremes,
            ):
                raise too_precise(name)

    def _keys(self, rows: Selection, times: Integers | None) -> list[Text]:
        timed = [] if times is None else [integers_as_key(_coarse(times))]
        return [*timed, *map(rows.text, self.job.by)]

    def _count(self, accumulator: Accumulator, rows: Selection, times: Integers | None) -> Offsets:
        by = self.job.by
        if len(rows) and not by and (times is None or times.min() == times.max()):
            key = Text.of([b""]) if times is None else integers_as_key(_coarse(times[:1]))
            return accumulator.count_one(key, len(rows))
        if len(by) == 1 and times is None and (coded := rows.coded(by[0])):
            return accumulator.count_coded(*coded)
        return accumulator.count(join_key(self._keys(rows, times), len(rows)))

    def _count_values(self, rows: Selection, keys: list[Text]) -> None:
        def count(tag: bytes, values: Text, present: Mask) -> None:
            tagged = join_key([*keys, Text.repeated(tag, len(rows)), values], len(rows))
            self._accumulator(tag).count(tagged[present])

        for name, tag in self.layout.distinct_tags.items():
            count(tag, rows.text(name), rows.text(name).filled())
        for name, tag in self.layout.quantile_tags.items():
            numbers = rows.numbers(name).exact(name)
            words = np.column_stack([numbers.places, numbers.lows, numbers.highs])
            count(tag, integers_as_key(words), numbers.places >= 0)

    def finish(self, partial: Partial) -> None:
        for accumulator in self.held.values():
            self._store(accumulator)
        self.writer.finish(partial)
        for ranges in zip(*self.ranges, strict=True):
            partial.ranges.append(
                (max(scale for scale, _ in ranges), sum(reach for _, reach in ranges))
            )

    def _accumulator(self, tag: bytes) -> Accumulator:
        place = threading.get_ident(), tag
        if self.held[place].is_full() and not self.sampled:
            self._store(self.held.pop(place))
        return self.held[place]

    def _store(self, accumulator: Accumulator) -> None:
        entries = accumulator.entries()
        self.writer.add(entries, self.layout.route(entries.keys))
        self.ranges.append([self._range(entries.values, each) for each in self.layout.starts])

    def _range(self, values: Integers, column: str) -> tuple[int, float]:
        """The column's most decimal places, and a size that none of its totals can pass."""
        start = self.layout.starts[column]
        places, reach = values[:, start + PLACES], 0.0
        for word in (SUM, LEAST, GREATEST) if column in self.layout.extremes else (SUM,):
            lows, highs = values[:, start + word], values[:, start + word + 1]
            sizes = np.abs((highs - (lows >> 63)) * 2.0**64 + lows)
            reach += float(
                np.bincount(places, sizes) @ 0.1 ** np.arange(places.max(initial=-1) + 1)
            )
        return int(places.max(initial=0)), reach


def _coarse(times: Integers) -> Integers:
    if times.min(initial=YEAR_1980) >= YEAR_1980:
        return times // QUARTER_HOUR * QUARTER_HOUR + (times & 1)
    step = np.where((times >= YEAR_1980) | (times & 1 == 1), QUARTER_HOUR, 2 * SECOND)
    return np.where(times == NO_TIME, NO_TIME, times // step * step + (times & 1))

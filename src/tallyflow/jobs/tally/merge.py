"""Merges a tally's partials with pandas, a range of keys at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.tally import Tally
from tallyflow.jobs.tally.buckets import bucket_starts
from tallyflow.jobs.tally.folding import Rows, group_rows
from tallyflow.jobs.tally.layout import Layout
from tallyflow.jobs.tally.leaders import Claims, Leaders
from tallyflow.jobs.tally.measures import NumericColumn
from tallyflow.jobs.tally.tagged import TaggedValues
from tallyflow.kernels.codes import NO_TIME, Integers
from tallyflow.kernels.keys import hashes, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.key_order import KeyOrder
from tallyflow.shuffle.ordering import Range, in_ranges, prefetch_map
from tallyflow.shuffle.reader import BucketRange, Parts

RANKED_AT_ONCE = 2 << 20  # bytes of entries


def merge(job: Tally, merging: Merging) -> None:
    layout, ledger = Layout(job), merging.ledger
    with TemporaryDirectory(dir=merging.folder) as folder:
        parts = Parts.of(ledger.partials(), ledger.store, layout.width, Path(folder), layout.route)
        tally = TallyMerge(job, layout, parts, merging)
        unsorted = job.top and not layout.tagged
        batches = (
            tally.leaders_by_bucket(parts, merging) if unsorted else tally.in_order(parts, merging)
        )
        for rows in [tally.leaders.of_all(batches)] if job.top else batches:
            merging.table.write(*tally.table(rows))


class TallyMerge:
    def __init__(self, job: Tally, layout: Layout, parts: Parts, merging: Merging) -> None:
        self.job, self.layout, self.dataset = job, layout, merging.ledger.dataset
        self.by = slice(layout.timed, layout.key_columns)
        by_columns = (
            split_key(each.keys, layout.all_key_columns)[self.by] for each in parts.pieces()
        )
        self.order = KeyOrder(len(job.by), by_columns)
        self.key_columns = layout.timed + self.order.width  # once they are rekeyed
        self.numeric: dict[str, NumericColumn] = {}
        self.ways = {"rows": "sum"}
        for number, name in enumerate(layout.numeric):
            ranges = [each.ranges[number] for each in merging.ledger.good if each.ranges]
            scale, reach = max((s for s, _ in ranges), default=0), sum(r for _, r in ranges)
            self.numeric[normalize_name(name)] = NumericColumn(name, layout, scale, reach)
            self.ways |= self.numeric[normalize_name(name)].folded_by()
        ranked_by = f"sum {self.numeric[normalize_name(job.sum[0])].start}" if job.sum else "rows"
        self.leaders = Leaders(job.top or 0, ranked_by, layout.timed)
        self.tagged = TaggedValues(job, layout, self.numeric, self.key_columns)

    def in_order(self, parts: Parts, merging: Merging) -> Iterator[Rows]:
        def in_order(pieces: Range) -> Rows:
            rows = self._folded(pieces())
            return rows.only(rows.keys.order())

        with in_ranges(parts, self.rekeyed, merging) as found:
            batches = prefetch_map(in_order, found.ranges, merging.threads)
            yield from self.tagged.folded_in(batches, self.ways) if self.layout.tagged else batches

    def leaders_by_bucket(self, parts: Parts, merging: Merging) -> Iterator[Rows]:
        """A few keys of each bucket may make the top, so nothing else needs sorting."""

        def leading(pieces: Iterable[Entries]) -> Rows:
            return self.leaders.among(self._folded(map(self.rekeyed, pieces)))

        def catching_up(buckets: BucketRange) -> Rows:
            pieces = list(parts.pieces(buckets))
            kept = self.leaders.hopeful(list(map(self._claims, pieces)), ahead_so_far)
            return leading(map(Entries.only, pieces, kept))

        first, *others = parts.ranges(parts.size() // RANKED_AT_ONCE)
        yield (ahead_so_far := leading(parts.pieces(first)))
        yield from prefetch_map(catching_up, others, merging.threads)

    def _claims(self, entries: Entries) -> Claims:
        times = np.zeros(len(entries.keys), np.int64)
        if self.layout.timed:
            times = self._buckets(integers_of_key(entries.keys))
        values = self._as_rows(entries).columns[self.leaders.ranked_by]
        return Claims(times, hashes(self.layout.without_time(entries.keys)), values)

    def rekeyed(self, entries: Entries) -> Entries:
        """With each time's bucket for its time, and keys that sort as the table does."""
        if not self.layout.timed and not self.order.numeric and not self.job.quantiles:
            return entries
        columns = split_key(entries.keys, self.layout.all_key_columns)
        columns[self.by] = self.order.sortable(columns[self.by])
        if self.job.quantiles:
            columns[-1] = self.tagged.sortable(*columns[-2:])
        if self.layout.timed:
            columns[0] = integers_as_key(self._buckets(integers_of_key(columns[0])))
        return Entries(join_key(columns, len(entries.keys)), entries.values)

    def _buckets(self, times: Integers) -> Integers:
        job, time = self.job, self.dataset.time
        assert job.every
        runs = np.flatnonzero(np.diff(times, prepend=~times[:1]))  # a file has few times
        buckets, places = np.unique(times[runs], return_inverse=True)
        known = buckets != NO_TIME
        repeated_hour, hourly = time.repeated_hour if time else None, self.dataset.traits.hourly
        buckets[known] = bucket_starts(
            buckets[known], job.every, job.timezone, hourly, repeated_hour
        )
        return buckets[places].repeat(np.diff(runs, append=len(times)))

    def _folded(self, pieces: Iterable[Entries]) -> Rows:
        return group_rows(map(self._as_rows, pieces), self.ways)

    def _as_rows(self, entries: Entries) -> Rows:
        measures = (c for each in self.numeric.values() for c in each.columns(entries.values))
        columns = zip(self.ways, [entries.values[:, 0], *measures], strict=True)
        return Rows(entries.keys, dict(columns))

    def table(self, rows: Rows) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """Under the table's own names and types, with the CSV text of its decimals."""
        job, keys = self.job, split_key(rows.keys, self.key_columns)
        columns = [self._time_column(keys[0])] if job.every else []
        columns += [
            each.to_polars(empty_as_null=True)
            for each in self.order.plain(keys[self.layout.timed :])
        ]
        columns.append(pl.Series(rows.columns["rows"]))
        spelt: dict[str, pl.Series] = {}
        for name, (measure, column) in zip(job.value_columns()[1:], job.measures(), strict=False):
            values, text = self.numeric[normalize_name(column)].shown(measure, rows.columns)
            columns.append(values)
            spelt |= {} if text is None else {name: text}
        columns += [pl.Series(rows.columns[t.decode()]) for t in self.layout.distinct_tags.values()]
        return pl.DataFrame(
            dict(zip(job.key_columns() + job.value_columns(), columns, strict=True))
        ), spelt

    def _time_column(self, key: Text) -> pl.Series:
        times = pl.Series(integers_of_key(key)).replace(NO_TIME, None)
        if self.job.every == "hour_of_day":
            return times
        return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.job.timezone)

"""Merges a tally's partials with pandas, a range of keys at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from tallyflow.config.base import fold
from tallyflow.config.jobs.tally import Tally
from tallyflow.kernels.codes import NO_TIME, Integers
from tallyflow.kernels.keys import Groups, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.kinds.keyed.entries import Entries
from tallyflow.kinds.keyed.key_order import KeyOrder
from tallyflow.kinds.keyed.ordering import Range, ahead, in_ranges
from tallyflow.kinds.keyed.reader import Parts
from tallyflow.kinds.merging import Merging
from tallyflow.kinds.tally.buckets import bucket_starts
from tallyflow.kinds.tally.layout import Layout
from tallyflow.kinds.tally.measures import Column, NumericColumn

FOLDED_AT_ONCE = 500_000  # rows


class Rows(NamedTuple):
    keys: Text
    columns: dict[str, Column]

    def only(self, rows: slice | Column) -> "Rows":
        return Rows(self.keys[rows], {name: each[rows] for name, each in self.columns.items()})


def fold_rows(batches: Iterable[Rows], ways: dict[str, str]) -> Rows:
    """One row for each key, in the order in which the keys first come."""
    groups, numbers, held = Groups(), list[Column](), list[dict[str, Column]]()

    def fold_held() -> dict[str, Column]:
        columns = {name: np.concatenate([each[name] for each in held]) for name in ways}
        if sum(map(len, numbers)) == groups.count:  # no key came twice
            return columns

        import pandas as pd

        folded = pd.DataFrame(columns, copy=False).groupby(np.concatenate(numbers)).agg(ways)
        return {name: folded[name].to_numpy(columns[name].dtype) for name in ways}

    for batch in batches:
        if sum(map(len, numbers)) > 2 * groups.count + FOLDED_AT_ONCE:
            held, numbers = [fold_held()], [np.arange(groups.count)]
        numbers.append(groups.number(batch.keys))
        held.append(batch.columns)
    return Rows(groups.keys(), fold_held() if held else dict.fromkeys(ways, np.empty(0, np.int64)))


def merge(job: Tally, merging: Merging) -> None:
    layout = Layout(job)
    with TemporaryDirectory(dir=merging.folder) as folder:
        parts = Parts.of(
            merging.ledger.partials(), merging.ledger.store, layout.width, Path(folder)
        )
        tally = TallyMerge(job, layout, parts, merging)
        with in_ranges(parts, tally.rekeyed, merging) as found:
            batches = ahead(tally.merged, found.ranges, merging.threads)
            for rows in tally.with_distinct_counted(batches) if job.distinct else batches:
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
            self.numeric[fold(name)] = NumericColumn(name, layout, scale, reach)
            self.ways |= self.numeric[fold(name)].folded_by()

    def rekeyed(self, entries: Entries) -> Entries:
        """With each time's bucket for its time, and keys that sort as the table does."""
        if not self.layout.timed and not self.order.numeric:
            return entries
        columns = split_key(entries.keys, self.layout.all_key_columns)
        columns[self.by] = self.order.sortable(columns[self.by])
        if self.layout.timed:
            columns[0] = integers_as_key(self._buckets(integers_of_key(columns[0])))
        return Entries(join_key(columns, len(entries.keys)), entries.values)

    def _buckets(self, times: Integers) -> Integers:
        job, time = self.job, self.dataset.time
        assert job.every
        buckets, places = np.unique(times, return_inverse=True)
        known = buckets != NO_TIME
        repeated_hour, hourly = time.repeated_hour if time else None, self.dataset.traits.hourly
        buckets[known] = bucket_starts(
            buckets[known], job.every, job.timezone, hourly, repeated_hour
        )
        return buckets[places]

    def merged(self, pieces: Range) -> Rows:
        def as_rows(entries: Entries) -> Rows:
            measures = (c for each in self.numeric.values() for c in each.columns(entries.values))
            return Rows(
                entries.keys, dict(zip(self.ways, [entries.values[:, 0], *measures], strict=True))
            )

        rows = fold_rows(map(as_rows, pieces()), self.ways)
        return rows.only(rows.keys.order())

    def with_distinct_counted(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        """Folds each key's tagged entries into it. A batch's last key may go on in the next."""
        tags = [self.layout.tag(number) for number in range(len(self.job.distinct))]
        known_tags, ways = Groups.of(Text.of(tags)), self.ways | {t.decode(): "sum" for t in tags}
        held: list[Rows] = []
        for batch in batches:
            *keys, tagged, _ = split_key(batch.keys, self.key_columns + 2)
            found = known_tags.find(tagged)
            counts = {tag.decode(): (found == n).astype(np.int64) for n, tag in enumerate(tags)}
            counts["rows"] = np.where(tagged.filled(), 0, batch.columns["rows"])
            rows = fold_rows(
                [*held, Rows(join_key(keys, len(tagged)), batch.columns | counts)], ways
            )
            yield rows.only(slice(-1))
            held = [rows.only(slice(-1, None))]
        yield from held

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
            values, text = self.numeric[fold(column)].shown(measure, rows.columns)
            columns.append(values)
            spelt |= {} if text is None else {name: text}
        columns += [
            pl.Series(rows.columns[self.layout.tag(n).decode()]) for n in range(len(job.distinct))
        ]
        return pl.DataFrame(
            dict(zip(job.key_columns() + job.value_columns(), columns, strict=True))
        ), spelt

    def _time_column(self, key: Text) -> pl.Series:
        times = pl.Series(integers_of_key(key)).replace(NO_TIME, None)
        if self.job.every == "hour_of_day":
            return times
        return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.job.timezone)

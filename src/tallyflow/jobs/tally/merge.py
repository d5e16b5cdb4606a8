"""Merges a tally's partials with pandas, a range of keys at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.buckets import CYCLES
from tallyflow.config.jobs.tally import Tally, rank_name
from tallyflow.jobs.table_types import TableTypes
from tallyflow.jobs.tally import Keyed, Values
from tallyflow.jobs.tally.buckets import bucket_starts
from tallyflow.jobs.tally.decimals import as_column
from tallyflow.jobs.tally.extremes import TimeRange
from tallyflow.jobs.tally.folding import Rows, group_rows
from tallyflow.jobs.tally.layout import Layout
from tallyflow.jobs.tally.leaders import Contributions, TopN
from tallyflow.jobs.tally.look_alikes import LookAlikes
from tallyflow.jobs.tally.measures import BY_NAME, Column, Finished, Min, OfNumbers, Scale, Sum
from tallyflow.jobs.tally.time_columns import TimeExtremes
from tallyflow.jobs.tally.values import SortedValues, sortable_numbers
from tallyflow.kernels.codes import NO_TIME, Integers
from tallyflow.kernels.keys import hashes, integers_as_key, integers_of_key, join_key, split_key
from tallyflow.kernels.text import Text
from tallyflow.merge.ledger import Ledger
from tallyflow.merge.merging import Merging
from tallyflow.shuffle.entries import Entries
from tallyflow.shuffle.key_order import KeyOrder
from tallyflow.shuffle.ordering import Range, in_ranges, prefetch_map
from tallyflow.shuffle.reader import BucketRange, Parts
from tallyflow.values.polars_series import to_polars
from tallyflow.values.types import TEMPORAL

RANKED_AT_ONCE = 2 << 20  # bytes of entries


def merge(job: Tally, merging: Merging) -> None:
    with ExitStack() as stack:
        tally = TallyMerge(job, merging, stack)
        merging.table.describe(tally.types.description(job.by))
        look_alikes = LookAlikes(job.by if merging.ledger.scan.reading.trim else [])
        batches = (
            tally.leaders_by_bucket() if job.top and len(merging.ledgers) == 1 else tally.in_order()
        )
        for rows in [tally.top.of_all(batches)] if job.top else batches:
            frame, csv_text = tally.table(rows)
            merging.table.write(
                frame.to_arrow(), {name: text.to_arrow() for name, text in csv_text.items()}
            )
            look_alikes.add(frame)
    if found := look_alikes.found():
        merging.facts["similar_keys"] = found


class TallyMerge:
    def __init__(self, job: Tally, merging: Merging, stack: ExitStack) -> None:
        self.job, self.merging, self.stack, ledger = job, merging, stack, merging.ledger
        self.dataset, self.types = ledger.dataset, TableTypes(ledger, merging.root)
        self.layout, self.parts = layout, _ = self._stored(ledger)
        self.by = slice(layout.timed, layout.timed + len(job.by))
        by_columns = (
            split_key(each.keys, layout.key_columns)[self.by] for each in self.parts.pieces()
        )
        self.order = KeyOrder(len(job.by), by_columns)
        self.key_columns = layout.timed + self.order.width  # once they are rekeyed
        self.times = {
            name: found for name in (*job.min, *job.max) if (found := self._times_of(name))
        }
        in_use = {each.measure.state for each in self.times.values()}
        self.measures = [
            each
            for each in layout.measures
            if not isinstance(each, TimeRange) or each.state in in_use
        ]
        self.scales: dict[str, Scale] = {}
        self.aggregations: dict[str, str] = {}
        for number, measure in enumerate(layout.measures):
            stored = (
                Scale(*each.states.facts[number]) for each in ledger.good if each.states.facts
            )
            least = (
                self.types.computed_places(measure.column) if isinstance(measure, OfNumbers) else 0
            )
            self.scales[measure.state] = reduce(Scale.join, stored, Scale(least))
        for measure in self.measures:
            self.aggregations |= measure.combine()
        self.top = TopN(
            job.top or 0, Sum(job.sum[0]).part("sum") if job.sum else "rows", layout.timed
        )

    def _times_of(self, column: str) -> TimeExtremes | None:
        """Return what finishes a column's `min` and `max`; None if it holds numbers."""
        name, time = normalize_name(column), self.dataset.time
        is_the_time = name == "time" and self.dataset.has_time
        kind = self.types.of(column).kind
        if kind not in TEMPORAL and not is_the_time:
            return None
        # Only the dataset's time has a setting for the repeated hour.
        has_setting = time and name in ("time", normalize_name(time.column))
        repeated_hour = time.repeated_hour if time and has_setting else "first"
        kind = kind if kind in TEMPORAL else "timestamptz"
        return TimeExtremes(TimeRange(column), kind, self.job.timezone, repeated_hour)

    def _stored(self, ledger: Ledger) -> tuple[Layout, Parts]:
        assert isinstance(ledger.scan.output, Keyed)
        layout = Layout(ledger.scan.output)
        folder = Path(self.stack.enter_context(TemporaryDirectory(dir=self.merging.folder)))
        return layout, Parts.of(ledger.partials(), ledger.store, layout.width, folder, layout.route)

    def in_order(self) -> Iterator[Rows]:
        """Yield the table's keys in order, with their states and what the scans of values give."""
        of_values = [
            (each.scan.output, self._sorted_values(each)) for each in self.merging.ledgers[1:]
        ]
        for rows in self._sorted(self.parts, self._rekeyed, self._grouped):
            for output, values in of_values:
                assert isinstance(output, Values)
                rows.columns.update(self._of_values(rows, output, values))
            yield rows

    def _sorted(
        self,
        parts: Parts,
        rekey: Callable[[Entries], Entries],
        group: Callable[[Iterable[Entries]], Rows],
    ) -> Iterator[Rows]:
        def in_order(pieces: Range) -> Rows:
            rows = group(pieces())
            return rows.take(rows.keys.order())

        with in_ranges(parts, rekey, self.merging) as found:
            yield from prefetch_map(in_order, found.ranges, self.merging.threads)

    def _sorted_values(self, ledger: Ledger) -> SortedValues:
        def counted(pieces: Iterable[Entries]) -> Rows:
            return group_rows(
                (Rows(keys, {"rows": words[:, 0]}) for keys, words in pieces), {"rows": "sum"}
            )

        rekey = partial(self._rekeyed, values=ledger.scan.output)
        batches = self._sorted(self._stored(ledger)[1], rekey, counted)
        self.stack.callback(batches.close)  # type: ignore[attr-defined]
        return SortedValues(batches, self.key_columns)

    def _of_values(self, rows: Rows, output: Values, values: SortedValues) -> dict[str, np.ndarray]:
        if not output.as_number:
            return {f"distinct_{output.column}": values.distinct_counts(rows.keys)}
        extremes, wanted = Min(output.column), self.job.quantiles[output.column]
        totals = rows.columns[extremes.part("count")]
        found = values.percentiles(rows.keys, totals, wanted, self.scales[extremes.state])
        return {
            extremes.part(rank_name(rank)): each for rank, each in zip(wanted, found, strict=True)
        }

    def leaders_by_bucket(self) -> Iterator[Rows]:
        """Yield the few keys of each bucket that may make the top, so that nothing else needs sorting."""
        parts = self.parts

        def leading(pieces: Iterable[Entries]) -> Rows:
            return self.top.among(self._grouped(map(self._rekeyed, pieces)))

        def catching_up(buckets: BucketRange) -> Rows:
            pieces = list(parts.pieces(buckets))
            kept = self.top.may_reach_top(list(map(self._contributions, pieces)), first_leaders)
            return leading(map(Entries.take, pieces, kept))

        first, *others = parts.ranges(parts.size() // RANKED_AT_ONCE)
        first_leaders = leading(parts.pieces(first))
        yield first_leaders
        yield from prefetch_map(catching_up, others, self.merging.threads)

    def _contributions(self, entries: Entries) -> Contributions:
        times = np.zeros(len(entries.keys), np.int64)
        if self.layout.timed:
            times = self._buckets(integers_of_key(entries.keys))
        values = self._as_rows(entries).columns[self.top.ranked_by]
        return Contributions(times, hashes(self.layout.without_time(entries.keys)), values)

    def _rekeyed(self, entries: Entries, values: object = None) -> Entries:
        """Return the entries with each time's bucket for its time, and keys that sort as the table does."""
        has_numbers = isinstance(values, Values) and values.as_number
        if not (self.layout.timed or self.order.numeric or has_numbers):
            return entries
        columns = split_key(entries.keys, self.layout.key_columns + (values is not None))
        columns[self.by] = self.order.sortable(columns[self.by])
        if isinstance(values, Values) and values.as_number:
            columns[-1] = sortable_numbers(
                columns[-1], values.column, self.scales[Min(values.column).state]
            )
        if self.layout.timed:
            columns[0] = integers_as_key(self._buckets(integers_of_key(columns[0])))
        return Entries(join_key(columns, len(entries.keys)), entries.values)

    def _buckets(self, times: Integers) -> Integers:
        job, time = self.job, self.dataset.time
        assert job.every
        runs = np.flatnonzero(np.diff(times, prepend=~times[:1]))  # a file has few times
        buckets, places = np.unique(times[runs], return_inverse=True)
        known, repeated_hour = buckets != NO_TIME, time.repeated_hour if time else None
        are_whole_hours = self.dataset.traits.has_own_time
        buckets[known] = bucket_starts(
            buckets[known], job.every, job.timezone, are_whole_hours, repeated_hour
        )
        return buckets[places].repeat(np.diff(runs, append=len(times)))

    def _grouped(self, pieces: Iterable[Entries]) -> Rows:
        return group_rows(map(self._as_rows, pieces), self.aggregations)

    def _as_rows(self, entries: Entries) -> Rows:
        states: dict[str, Column] = {}
        for measure in self.measures:
            words = entries.values[:, self.layout.starts[measure.state] :]
            states |= measure.unpack(words, self.scales[measure.state])
        return Rows(entries.keys, states)

    def table(self, rows: Rows) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """Return the rows under the table's own names and types, and the CSV text of its decimals."""
        job, keys = self.job, split_key(rows.keys, self.key_columns)
        columns = [self._time_column(keys[0])] if job.every else []
        for name, cells in zip(job.by, self.order.plain(keys[self.layout.timed :]), strict=True):
            columns.append(self.types.with_all_places(name, to_polars(cells, empty_as_null=True)))
        columns.append(pl.Series(rows.columns["rows"]))
        csv_text: dict[str, pl.Series] = {}
        for name, (wanted, column) in zip(job.value_columns()[1:], job.measures(), strict=False):
            if column in self.times and wanted in ("min", "max"):
                columns.append(self.times[column].column(wanted, rows.columns))
                continue
            finished, scale = self._finished(wanted, column, rows)
            least_places = self.types.computed_places(column)
            values, text = as_column(
                f"the {wanted} of {column}", finished, scale.is_narrow, least_places
            )
            columns.append(values)
            csv_text |= {} if text is None else {name: text}
        columns += [pl.Series(rows.columns[f"distinct_{column}"]) for column in job.distinct]
        return pl.DataFrame(
            dict(zip(job.key_columns() + job.value_columns(), columns, strict=True))
        ), csv_text

    def _finished(self, wanted: str, column: str, rows: Rows) -> tuple[Finished, Scale]:
        measure = BY_NAME.get(wanted, Min)(column)
        scale = self.scales[measure.state]
        if wanted in BY_NAME:
            return measure.finish(rows.columns, scale), scale
        return measure.finished(
            rows.columns[measure.part(wanted)], rows.columns, scale.places
        ), scale

    def _time_column(self, key: Text) -> pl.Series:
        times = pl.Series(integers_of_key(key)).replace(NO_TIME, None)
        if self.job.every in CYCLES:
            return times
        return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.job.timezone)

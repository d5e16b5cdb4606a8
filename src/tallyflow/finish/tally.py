"""Finishes a tally: one query over its stored groups, whose rows are then named and spelt."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.buckets import CYCLES
from tallyflow.config.jobs.tally import Tally, rank_name
from tallyflow.finish.database import BATCH_ROWS, batch_rows, batches_of, finishing, memory_mb
from tallyflow.finish.key_ranges import in_key_order, range_limits
from tallyflow.finish.look_alikes import LookAlikes
from tallyflow.finish.stored_parts import StoredCells, stored_rows
from tallyflow.finish.table_types import TableTypes
from tallyflow.finish.tally_groups import buckets_of_times, holds_only_numbers, rows_that_may_lead
from tallyflow.finish.tally_measures import (
    ExactType,
    TimeExtreme,
    csv_text_sql,
    mean_sql,
    quantile_sql,
)
from tallyflow.kernels.text import Text
from tallyflow.merge.merging import Merging
from tallyflow.plan.aggregates import STATES
from tallyflow.plan.lower import EXTREMES, TopN, lower_top
from tallyflow.plan.nodes import Aggregate, ColumnRef
from tallyflow.plan.sql.row_query import BLOCK
from tallyflow.scan.kernel_groups import joined_scales
from tallyflow.scan.kernel_states import Scale
from tallyflow.values.numbers import too_precise
from tallyflow.values.spelling import with_places
from tallyflow.values.typed_arrays import CLOCK_TYPES
from tallyflow.values.types import DIGITS, TEMPORAL, TEXT

MANY_ROWS = 200_000  # as stored; with more, a further pass may spare much grouping or sorting
LONG_ROW = 1 << 18  # bytes, as stored; DuckDB cannot spill while it sorts such keys
SORTING_MB = 200  # for each thread; beyond it DuckDB spills, at little cost


def finish_tally(job: Tally, merging: Merging) -> None:
    with finishing(merging, job.timezone) as (database, spare):
        tally = TallyFinish(job, merging, database, spare)
        merging.table.describe(tally.types.description(tally.text_keys))
        look_alikes = LookAlikes(tally.text_keys if merging.ledger.scan.reading.trim else [])
        for batch in tally.batches():
            table, csv_text = tally.table(batch)
            merging.table.write(table, csv_text)
            look_alikes.add(table)
    if similar_keys := look_alikes.by_column():
        merging.facts["similar_keys"] = similar_keys


class TallyFinish:
    """Builds and runs the query that makes a tally's table from its stored groups.

    Its columns are `bucket`, the keys k0, k1 and so on, the count of rows s0, the measures m0, m1
    and the distinct counts d0, d1.
    """

    def __init__(
        self, job: Tally, merging: Merging, database: duckdb.DuckDBPyConnection, spare: Path | None
    ) -> None:
        self.job, self.ledger, self.database, self.spare = job, merging.ledger, database, spare
        assert isinstance(self.ledger.scan.output, Aggregate)
        self.output, self.types = self.ledger.scan.output, TableTypes(self.ledger, merging.root)
        self.scales = joined_scales([p.states.facts["scales"] for p in self.ledger.good])
        self.keys: dict[str, StoredCells] = {}
        for number, (name, key) in enumerate(zip(job.by, self.output.keys, strict=True)):
            key_type = self.types.of(name) if key == ColumnRef(name, "typed") else TEXT
            self.keys[f"k{number}"] = StoredCells(f"k{number}", key_type, has_own_text=False)
        self.text_keys = [
            name
            for name, key in zip(job.by, self.keys.values(), strict=True)
            if key.is_stored_as_text
        ]
        self.state_types = {"s0": "BIGINT"}  # of those that the query reads
        self.exact_types: dict[
            str, tuple[str, ExactType]
        ] = {}  # with each state's name in a message
        self.times: dict[str, TimeExtreme] = {}  # by measure
        self.buckets, self.merging = "", merging

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the query's rows, in the table's order."""
        job, database = self.job, self.database
        items = [
            item for n, measure in enumerate(job.measures()) for item in self._items(n, *measure)
        ]
        items += (f"coalesce(d{n}, 0) as d{n}" for n in self._distinct_tables())
        listed = ", ".join([*self._group_keys(), "s0", *items])
        stored = self._stored(0, self.state_types)
        if job.every:
            self.buckets = buckets_of_times(database, job, self.ledger, stored, self.spare)
        rows, order = self._in_buckets(stored), self._key_order(stored)
        at_once = batch_rows(self.ledger, len(self.keys) + len(items) + 1)
        parts = [part for partial in self.ledger.good for part in partial.states.parts]
        count, size = sum(part.rows for part in parts), sum(part.size for part in parts)
        is_large = count > MANY_ROWS or size > LONG_ROW * count
        if is_large:
            wanted_mb = self.merging.threads * SORTING_MB * max(1, BATCH_ROWS // at_once)
            database.execute(f"set memory_limit = '{min(wanted_mb, memory_mb(self.merging))}MB'")
        self._require_exact_states(rows)
        timed = ["bucket"] if job.every else []
        if top := lower_top(job):
            groups, order = self._top_groups(top, rows, order, is_large)
        else:
            groups = self._combined_groups(rows)
        if is_large and (timed or order) and not (top or self.output.values):
            sort_key = self._sort_key([*timed, *order])
            if limits := range_limits(database, rows, sort_key, at_once):
                keyed = (
                    f"{sort_key} as sort_key, *"
                    if sort_key != "k0"
                    else "k0, * exclude (k0, bucket)"
                )
                batches = batches_of(database, f"select {keyed} from ({rows})", at_once)
                combining = f"select {keyed} from ({self._combined_groups(f'from {BLOCK}')})"
                finishing = f"select {', '.join(['s0', *items])} from {BLOCK}"
                keys = self._group_keys()
                return in_key_order(
                    batches, limits, combining, finishing, keys, job.timezone, self.merging
                )
        for number in range(len(self.output.values)):
            groups = self._with_values(groups, number)
        query = f"select {listed} from ({groups}) where s0 > 0 {_order_by([*timed, *order])}"
        return batches_of(database, query, at_once)

    def _key_order(self, stored: str) -> list[str]:
        """Return what the keys are sorted by. Text that is all numbers goes by its value first."""
        order = []
        for name, key in self.keys.items():
            if key.is_stored_as_text and holds_only_numbers(self.database, name, stored):
                order.append(f"try_cast({name} as double)")
            order.append(name)
        return order

    def _sort_key(self, order: list[str]) -> str:
        """Return bytes that sort as the order says."""
        if order == ["k0"] and self.text_keys:
            return "k0"
        terms = (f"{term}, 'asc nulls first'" for term in order)
        return f"create_sort_key({', '.join(terms)})"

    def _top_groups(
        self, top: TopN, rows: str, order: list[str], is_large: bool
    ) -> tuple[str, list[str]]:
        """Return each bucket's leading groups, and their order."""
        ranked_by = self._state("sum", top.column) if top.column else "s0"
        if is_large:
            rows = rows_that_may_lead(self.database, rows, list(self.keys), ranked_by, top.count)
        order = [f"coalesce({ranked_by}, 0) desc", *order]
        place = f"row_number() over (partition by bucket {_order_by(order)})"
        return f"from ({self._combined_groups(rows)}) qualify {place} <= {top.count}", order

    def _combined_groups(self, rows: str) -> str:
        return self._grouped(rows, list(map(self._combined, self.state_types)))

    def _group_keys(self) -> list[str]:
        return ["bucket", *self.keys] if self.job.every else list(self.keys)

    def _stored(self, number: int, types: dict[str, str]) -> str:
        keys = {name: key.types[name] for name, key in self.keys.items()}
        timed = {"t": "BIGINT"} if self.job.every else {}
        return stored_rows(self.database, self.ledger, timed | keys | types, self.spare, number)

    def _in_buckets(self, rows: str) -> str:
        if not self.buckets:
            return f"select *, 0 as bucket from ({rows})"
        return f"select * exclude (t) from ({rows}) left join {self.buckets} using (t)"

    def _grouped(self, rows: str, items: list[str], *further_keys: str) -> str:
        keys = [*self._group_keys(), *further_keys]
        listed = ", ".join([*([] if self.job.every else ["0 as bucket"]), *keys, *items])
        return f"select {listed} from ({rows}) group by {', '.join(keys) or '()'}"

    def _combined(self, state: str) -> str:
        """Return a state over a key's rows, in a type as narrow as its bound allows."""
        function = STATES[self.output.states[int(state[1:])].function].combined_by
        return f"{function}({state})::{self.state_types[state]} as {state}"

    def _state(self, function: str, column: str, *forms: str) -> str:
        """Return the stored name of a state, and note that the query reads it."""
        name = next(
            f"s{number}"
            for number, state in enumerate(self.output.states)
            if state.function == function
            and isinstance(state.operand, ColumnRef)
            and normalize_name(state.operand.name) == normalize_name(column)
            and state.operand.form in (forms or ("number", "ordered"))
        )
        self.state_types[name] = "TINYINT" if function == "places" else "BIGINT"
        if function in ("sum", *EXTREMES) and not forms:
            scale = self.scales.get(name, Scale())
            places = max(scale.places, self.types.computed_places(column))
            exact = ExactType(places, scale.total if function == "sum" else scale.largest)
            self.exact_types[name] = f"the {function} of {column}", exact
            self.state_types[name] = exact.stored
        return name

    def _range_type(self, column: str) -> ExactType:
        """Return the type that holds each of a column's numbers."""
        least, most = (self.exact_types[self._state(end, column)][1] for end in EXTREMES)
        return ExactType(least.places, max(least.bound, most.bound))

    def _items(self, number: int, wanted: str, column: str) -> list[str]:
        """Return a measure's SQL: its value and any text for CSV, or both kinds of its times."""
        name = f"m{number}"
        if wanted in EXTREMES and (extreme := self._time_extreme(wanted, column)):
            self.times[name] = extreme
            return [
                f"{self._state(wanted, column, f)} as {name}_{f}" for f in ("instants", "clocks")
            ]
        if wanted in ("sum", "mean"):
            total = self._state("sum", column)
            value, exact = f"coalesce({total}, 0)", self.exact_types[total][1]
            if wanted == "mean":
                exact = exact.of_mean()
                value = mean_sql(total, self._state("count", column), exact)
        elif wanted in EXTREMES:
            value, exact = self._state(wanted, column), self._range_type(column)
        else:
            table = list(self.job.quantiles).index(column)
            value, exact = f'"v{table} {wanted}"', self._range_type(column)
        items = [f"({value})::{exact.shown} as {name}"]
        if exact.places:
            own, least = self._state("places", column), self.types.computed_places(column)
            written = f"if({own} is null, 0, greatest({own}, {least}))"
            items.append(f"{csv_text_sql(name, exact.places, written)} as {name}_text")
        return items

    def _time_extreme(self, function: str, column: str) -> TimeExtreme | None:
        """Return what finishes a column's `min` or `max`; None if it holds numbers."""
        name, dataset, kind = (
            normalize_name(column),
            self.ledger.dataset,
            self.types.of(column).kind,
        )
        if kind not in TEMPORAL and not (name == "time" and dataset.has_time):
            return None
        # Only the dataset's time has a setting for the repeated hour.
        time = dataset.time
        has_setting = time and name in ("time", normalize_name(time.column))
        repeated_hour = time.repeated_hour if time and has_setting else "first"
        kind = kind if kind in TEMPORAL else "timestamptz"
        return TimeExtreme(function, kind, self.job.timezone, repeated_hour)

    def _require_exact_states(self, rows: str) -> None:
        """Raise if a measure overflows. Only measures whose bounds are too large are checked."""
        for state, (shown, exact) in self.exact_types.items():
            if exact.fits(DIGITS):
                continue
            groups = self._grouped(rows, [self._combined(state)])
            try:  # a sum may pass its type's digits unnoticed, but not on its way back from text
                check = f"select max({state}::varchar::{exact.stored}) from ({groups})"
                self.database.execute(check).fetchall()
            except duckdb.DataError:
                raise too_precise(shown) from None

    def _distinct_tables(self) -> range:
        return range(len(self.job.quantiles), len(self.output.values))

    def _with_values(self, groups: str, number: int) -> str:
        """Join the groups with the distinct count or the quantiles of one stored table of values."""
        value, count, keys = f"v{number}", f"n{number}", self._group_keys()
        if number in self._distinct_tables():
            rows = self._in_buckets(self._stored(number + 1, {value: "VARCHAR"}))
            finished = self._grouped(rows, [f"count(distinct {value}) as d{number}"])
        else:
            column, percentiles = list(self.job.quantiles.items())[number]
            types = {value: self._range_type(column).stored, count: "BIGINT"}
            rows = self._in_buckets(self._stored(number + 1, types))
            counted = self._grouped(rows, [f"sum({count}) as {count}"], value)
            group = f"partition by {', '.join(keys)}" if keys else ""
            through = f"sum({count}) over ({group} order by {value} rows unbounded preceding)"
            ranked = f"select *, {through} as through, sum({count}) over ({group}) as total"
            items = [f'{quantile_sql(value, p)} as "{value} {rank_name(p)}"' for p in percentiles]
            finished = self._grouped(f"{ranked} from ({counted})", items)
        same = " and ".join(f"a.{key} is not distinct from b.{key}" for key in keys) or "true"
        added = f"b.* exclude ({', '.join(['bucket', *self.keys])})"
        return f"select a.*, {added} from ({groups}) a left join ({finished}) b on {same}"

    def table(self, batch: pa.RecordBatch) -> tuple[pa.Table, dict[str, pa.Array]]:
        """Return the query's rows under the table's own names, and the CSV text of its decimals."""
        job, columns, csv_text = self.job, [], {}
        if job.every:
            in_zone = pa.timestamp("us", job.timezone)
            columns.append(
                batch["bucket"] if job.every in CYCLES else batch["bucket"].view(in_zone)
            )
        for name, stored_name in zip(job.by, self.keys, strict=True):
            cells = batch[stored_name]
            if clock_type := CLOCK_TYPES.get(self.keys[stored_name].column_type.kind):
                cells = cells.view(clock_type)
            if name in self.text_keys and (places := self.types.computed_places(name)):
                cells = with_places(Text.from_arrow(cells), places).to_arrow(empty_as_null=True)
            columns.append(cells)
        columns.append(batch["s0"])
        for number, name in enumerate(job.value_columns()[1 : 1 + len(job.measures())]):
            measure = f"m{number}"
            if extreme := self.times.get(measure):
                columns.append(extreme.of(batch[f"{measure}_instants"], batch[f"{measure}_clocks"]))
                continue
            columns.append(batch[measure])
            if f"{measure}_text" in batch.schema.names:
                csv_text[name] = batch[f"{measure}_text"]
        columns += (batch[f"d{number}"] for number in self._distinct_tables())
        return pa.Table.from_arrays(columns, job.key_columns() + job.value_columns()), csv_text


def _order_by(terms: list[str]) -> str:
    return f"order by {', '.join(f'{term} nulls first' for term in terms)}" if terms else ""

"""Refuses a query on days when DuckDB's own zone rules differ from those of every other job."""

import numpy as np
import polars as pl
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.config.moments import zone_names
from tallyflow.errors import TallyError
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.database import quoted_name
from tallyflow.plan.sql.scope import SqlType
from tallyflow.plan.sql.tree import Node
from tallyflow.values.zones import DAY, SECOND, Micros, changes_near, offsets_at

# These make times out of numbers or any text, so the tables do not show which days are meant.
MAKES_TIMES = (
    "to_timestamp",
    "make_timestamp",
    "make_timestamptz",
    "epoch_ms",
    "strptime",
    "try_strptime",
)
DAYS_1970_TO_2040 = np.arange(25_567)
LONGEST_ZONE = 40
FIRST_DAY, LAST_DAY = -354_285, 2_932_896  # of the years 1000 and 9999


class ZoneCheck:
    def __init__(self, database: DuckDBPyConnection, query: Node, zone: str) -> None:
        # A cursor of its own, because a second query would end the one that is being read.
        self.database, nodes = (
            database.cursor(),
            [each for each in tree.all_nodes(query) if "class" in each],
        )
        self.literals = [text for each in nodes if (text := tree.string_of(each))]
        self.zones = ({zone} | _zones_among(self.literals)) - {"UTC"}
        self.places_times = any(map(_places_a_time, nodes))
        self.makes_times = any(tree.function_name(each) in MAKES_TIMES for each in nodes)
        self.takes_zones_from_rows = any(map(_takes_its_zone_from_a_row, nodes))
        self.checked = np.array([], np.int64)

    def check_inputs(self, views: list[str]) -> None:
        """Check the days that the query may use, as far as its tables tell them."""
        columns = [(view, *each) for view in views for each in self._columns(view)]
        for view, name, found in columns if self.takes_zones_from_rows else ():
            if found.is_text:
                names = self._distinct(view, f"left({quoted_name(name)}, {LONGEST_ZONE})")
                self.zones |= _zones_among(names.to_list())
        if not self.zones:
            return
        self._check(_days_of(pl.Series(self.literals, dtype=pl.String)))
        if self.places_times and self.makes_times:
            self._check(DAYS_1970_TO_2040)
        for view, name, found in columns:
            column = quoted_name(name)
            if found.name == "TIMESTAMP WITH TIME ZONE":
                self._check(self._distinct(view, f"epoch_us({column}) // {DAY}").to_numpy())
            elif self.places_times and (found.is_time or found.is_text):
                day = f"try_cast(left({column}::varchar, 10) as date)"
                self._check(_days_of(self._distinct(view, day)))

    def _columns(self, view: str) -> list[tuple[str, SqlType]]:
        relation = self.database.sql(f"from {quoted_name(view)}")
        return [(n, SqlType(str(t))) for n, t in zip(relation.columns, relation.types, strict=True)]

    def _distinct(self, view: str, sql: str) -> pl.Series:
        values = self.database.sql(f"select distinct {sql} as x from {quoted_name(view)}")
        return pl.Series(values.to_arrow_table().column(0)).drop_nulls()

    def check_result(self, batch: pl.DataFrame) -> None:
        for column in batch:
            if self.zones and getattr(column.dtype, "time_zone", None):
                self._check(_days_of(column))

    def _check(self, days: Micros) -> None:
        days = np.setdiff1d(days[(days >= FIRST_DAY) & (days <= LAST_DAY)], self.checked)
        if not len(days):
            return
        self.checked = np.union1d(self.checked, days)
        for zone in sorted(self.zones):
            change = changes_near(days * DAY, zone)[0]
            instants = np.unique([days * DAY, (days + 1) * DAY, change - SECOND, change])
            clocks = instants + offsets_at(instants, zone)
            self.database.register("zone probes", pa.table({"instant": instants, "clock": clocks}))
            ((disputed,),) = self.database.execute(
                'select min(make_timestamp(instant))::date::varchar from "zone probes" '
                "where epoch_us(timezone(?, make_timestamptz(instant))) != clock",
                [zone],
            ).fetchall()
            if disputed:
                raise TallyError(
                    f"query: DuckDB and the tzdata package disagree about the clocks of {zone} "
                    f"around {disputed}. Upgrade both (pip install -U duckdb tzdata), or give this "
                    "job `timezone: UTC` and leave local days and hours to a tally's `every`."
                )


def _places_a_time(node: Node) -> bool:
    """Tell whether the node turns a reading of the clock into an instant, or the reverse."""
    if node["class"] == "CAST":
        return "tz" in functions.cast_target(node) or "zone" in functions.cast_target(node)
    return functions.may_make_an_instant(node)


def _takes_its_zone_from_a_row(node: Node) -> bool:
    if tree.function_name(node) in ("strptime", "try_strptime"):
        return any("%Z" in (tree.string_of(each) or "") for each in tree.expressions_in(node))
    if tree.function_name(node) not in ("timezone", "make_timestamptz") or not node["arguments"]:
        return False
    return (
        tree.string_of(tree.arguments(node)[0 if node["function_name"] == "timezone" else -1])
        is None
    )


def _zones_among(texts: list[str]) -> set[str]:
    by_lower_case = {zone.lower(): zone for zone in zone_names() if zone not in ("Factory", "UTC")}
    return {by_lower_case[text.lower()] for text in texts if text.lower() in by_lower_case}


def _days_of(values: pl.Series) -> Micros:
    if values.dtype == pl.String:
        values = values.str.head(10).str.to_date("%Y-%m-%d", strict=False)
    return values.dt.epoch("d").drop_nulls().unique().to_numpy().astype(np.int64)

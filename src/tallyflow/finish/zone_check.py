"""Refuses a query on days when DuckDB's own zone rules differ from those of every other job."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from tallyflow.config.moments import zone_names
from tallyflow.errors import TallyError
from tallyflow.finish.tables import ViewColumn
from tallyflow.plan.sql import functions, tree
from tallyflow.plan.sql.database import quoted_text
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
DAY_OF_TEXT = "try_cast(left(({})::varchar, 10) as date) - date '1970-01-01'"
LONGEST_ZONE = 40
FIRST_DAY, LAST_DAY = -354_285, 2_932_896  # of the years 1000 and 9999


class ZoneCheck:
    """Compares DuckDB's zone rules with tzdata's, on the days that a query reads or gives."""

    def __init__(self, database: DuckDBPyConnection, query: Node, zone: str) -> None:
        # A cursor of its own, because a second query would end the one that is being read.
        self.database = database.cursor()
        nodes = [node for node in tree.all_nodes(query) if "class" in node]
        self.literals = [text for node in nodes if (text := tree.string_of(node))]
        self.zones = ({zone} | _zones_among(self.literals)) - {"UTC"}
        self.places_times = any(map(_places_a_time, nodes))
        self.makes_times = any(tree.function_name(node) in MAKES_TIMES for node in nodes)
        self.takes_zones_from_rows = any(map(_takes_its_zone_from_a_row, nodes))
        self.checked = np.array([], np.int64)

    def check_inputs(self, columns: list[ViewColumn]) -> None:
        """Check the days that the query may use, as far as its tables tell them."""
        for column in columns if self.takes_zones_from_rows else ():
            if column.sql_type.is_text:
                names = f"left({column.value_sql}, {LONGEST_ZONE})"
                self.zones |= _zones_among(self._distinct(names, column.rows.sql))
        if not self.zones:
            return
        dates = (quoted_text(text[:10]) for text in self.literals if re.match(r"\d{4}-", text))
        self._check_days(
            DAY_OF_TEXT.format("x"), f"select unnest([{', '.join(dates)}]::varchar[]) as x"
        )
        if self.places_times and self.makes_times:
            self._check(DAYS_1970_TO_2040)
        for column in columns:
            if column.sql_type.is_zoned:
                self._check_days(f"epoch_us({column.value_sql}) // {DAY}", column.rows.sql)
            elif self.places_times and (column.sql_type.is_time or column.sql_type.is_text):
                self._check_days(DAY_OF_TEXT.format(column.value_sql), column.rows.sql)

    def _check_days(self, day: str, rows: str) -> None:
        self._check(np.array(self._distinct(day, rows), np.int64))

    def _distinct(self, value: str, rows: str) -> list[Any]:
        values = self.database.sql(f"select distinct {value} from ({rows})").fetchall()
        return [value for (value,) in values if value is not None]

    def check_result(self, batch: pa.RecordBatch) -> None:
        for column in batch.columns if self.zones else ():
            if getattr(column.type, "tz", None):
                micros = (
                    column.drop_null().cast(pa.timestamp("us", "UTC"), safe=False).cast(pa.int64())
                )
                self._check(np.unique(np.from_dlpack(micros) // DAY))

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
        return any("%Z" in (tree.string_of(node) or "") for node in tree.expressions_in(node))
    if tree.function_name(node) not in ("timezone", "make_timestamptz") or not node["arguments"]:
        return False
    return (
        tree.string_of(tree.arguments(node)[0 if node["function_name"] == "timezone" else -1])
        is None
    )


def _zones_among(texts: list[str]) -> set[str]:
    by_lower_case = {zone.lower(): zone for zone in zone_names() if zone not in ("Factory", "UTC")}
    return {by_lower_case[text.lower()] for text in texts if text.lower() in by_lower_case}

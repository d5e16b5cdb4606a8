"""Takes from a table the few lines or bars that a plot shows."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.types import is_temporal

from tallyflow.config.jobs.base import Job
from tallyflow.config.moments import zone_rules
from tallyflow.config.plot import Plot
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.coverage import TimeSpan
from tallyflow.outputs.log_coverage import SHORT_PERIODS, Logged, read_logged
from tallyflow.outputs.plots.leaders import (
    labels_of,
    largest_rows,
    largest_totals,
    rows_with_labels,
    values_of,
)
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.values.arrow_columns import as_datetime64, is_number

LINES, BARS = 6, 20
PLACES_OF_CYCLE = {"hour_of_day": range(24), "weekday": range(1, 8)}
MOST_FILLED = 200_000  # buckets; one stray date centuries away must not make millions
# An axis cannot reach the ends of the calendar, which mean "never".
DRAWN_YEARS = (np.datetime64("0100"), np.datetime64("8999"))
NOT_ADDITIVE = re.compile(r"(min|max|mean|p[0-9.]+)_")


@dataclass
class Drawing:
    """Holds the lines or bars of a plot, with their names and the gaps in their input."""

    x_name: str
    y_names: list[str]
    key_name: str
    keys: int  # how many there are, drawn or not
    lines: dict[str, tuple[list[Any], list[float]]] | None = None
    bars: dict[str, list[float]] | None = None  # for each key, a value for each of `y_names`
    zone: str | None = None  # set for a time axis
    gaps: list[TimeSpan] = field(default_factory=list)  # the hours without input
    far_points: int = 0  # left out, since they lie outside DRAWN_YEARS
    partly_covered: set[Any] = field(default_factory=set)  # places along the axis


def read_drawing(job: Job, plot: Plot, path: Path, covered: dict[str, Any]) -> Drawing:
    """Read what the plot shows from the table. `covered` is the summary's `coverage`, or empty."""
    spans = coverage.read(covered.get("spans", []))
    table = StoredTable(path)
    x, keys, ys = _column_roles(job, plot, table.types)
    top = plot.top or max(1, (LINES if x else BARS) // len(ys))
    chosen = largest_totals(table, keys, ys[0], top) if x else largest_rows(table, keys, ys, top)
    drawing = Drawing(x or "", ys, ", ".join(keys), chosen.keys, gaps=coverage.gaps(spans))
    if not x:
        drawing.bars = dict(zip(chosen.labels.to_strings(), chosen.values.tolist(), strict=True))
        return drawing
    if is_temporal(table.types[x]):
        drawing.zone = getattr(table.types[x], "tz", None) or covered.get("timezone", job.zone())
    values: dict[str, dict[Any, list[float]]] = {key: {} for key in chosen.labels.to_strings()}
    for batch in rows_with_labels(table, keys, [x, *ys], chosen.labels):
        places = _instants(batch[x], drawing.zone) if drawing.zone else batch[x].to_pylist()
        drawing.far_points += places.count(None) - batch[x].null_count
        labels, rows = labels_of(batch, keys).to_strings(), values_of(batch, ys).tolist()
        for label, at, row in zip(labels, places, rows, strict=True):
            if at is not None:
                values[label][at] = row
    seen = {at for line in values.values() for at in line}
    period, zone = job.period(), drawing.zone or job.zone()
    if spans and not period:
        period = coverage.period_of({int(at.timestamp()) for at in seen}, spans, zone)
    logged = read_logged([covered], zone)
    grid = _grid(period, zone, seen, spans, logged)
    if not job.period():  # a row that a query leaves out need not mean 0
        inside = (at for at in grid if spans[0][0] <= at.timestamp() < spans[-1][1])
        grid = {at: False for at in inside if not grid[at]}
    partly = covered["partly_covered"] if logged else coverage.partly_covered(spans, period, zone)
    for bucket in partly:
        start = bucket["bucket"]
        drawing.partly_covered.add(
            start if isinstance(start, int) else datetime.fromisoformat(start).astimezone(UTC)
        )
    drawing.lines = {}
    for key, line in values.items():
        xs = sorted({*grid, *line})
        for n, y in enumerate(ys):
            # A key that missed a bucket's top need not have been 0 there.
            absent = nan if NOT_ADDITIVE.match(y) or getattr(job, "top", None) else 0.0
            label = key if len(ys) == 1 else f"{key}: {y}" if keys else y
            gaps = (absent if grid.get(at) else nan for at in xs)
            drawing.lines[label] = (
                xs,
                [line[at][n] if at in line else gap for at, gap in zip(xs, gaps, strict=True)],
            )
    return drawing


def _column_roles(
    job: Job, plot: Plot, schema: dict[str, pa.DataType]
) -> tuple[str | None, list[str], list[str]]:
    """Return the x column of a line plot (None for bars), the key columns and the value columns."""
    if job.value_columns():
        for name in plot.y:
            if is_temporal(schema[name]):
                raise TallyError(f"plot.y: {name} holds times, and only numbers can be drawn.")
        numbers = [name for name in job.drawn_by_default() if not is_temporal(schema[name])]
        keys, ys = job.key_columns(), plot.y or numbers or job.value_columns()[:1]
        return (keys[0], keys[1:], ys) if job.period() else (None, keys, ys)
    for name in filter(None, (plot.x, *plot.y)):
        if name not in schema:
            raise TallyError(f"plot: the query has no column {name!r}. {nearest(name, schema)}")
    x = plot.x or next(iter(schema))
    numeric = [name for name in schema if is_number(schema[name])]
    ys = plot.y or [name for name in numeric if name != x] or [x]
    if not set(ys) <= set(numeric):
        raise TallyError("plot: there is no column of numbers to draw. Set plot.y.")
    texts = [
        name for name in schema if schema[name] in (pa.string(), pa.large_string()) and name != x
    ]
    if is_temporal(schema[x]):
        return x, texts, ys
    if plot.zoom or plot.mark:
        raise TallyError("plot: zoom and mark need a time column as x.")
    keys = texts if x in ys else [x, *texts]
    return None, keys, ys


def _instants(column: pa.Array, zone: str) -> list[datetime | None]:
    """Return the times in UTC, since two local times in a repeated hour would compare equal.

    A null, and a time outside DRAWN_YEARS, is None.
    """
    times, (first, last) = as_datetime64(column), DRAWN_YEARS
    years = times.astype("datetime64[Y]")
    times[(years < first) | (years > last)] = np.datetime64("NaT")
    rules = UTC if getattr(column.type, "tz", None) else zone_rules(zone)
    clocks = times.astype("datetime64[us]").tolist()
    return [clock and clock.replace(tzinfo=rules).astimezone(UTC) for clock in clocks]


def _grid(
    period: str | None, zone: str, seen: set[Any], spans: list[TimeSpan], logged: Logged | None
) -> dict[Any, bool]:
    """Map each time bucket in range to whether input covers it. If so, a missing row means 0."""
    if period in PLACES_OF_CYCLE:
        hours = coverage.hours_of_cycle(spans, period, zone)
        return {place: place in hours or not spans for place in PLACES_OF_CYCLE[period]}
    if not period or not (seen or spans):
        return {}
    times = [int(at.timestamp()) for at in seen]
    if logged and period in SHORT_PERIODS:  # which need not start with an hour of UTC
        times += logged.short_buckets(period, zone, spans)
        spans = []  # a log has no gaps
    else:
        times += [hour for start, end in spans for hour in (start, end - coverage.HOUR)]
    if not times:
        return {}
    end, last = min(times), max(times)
    grid: dict[Any, bool] = {}
    while end <= last:
        if len(grid) > MOST_FILLED:
            return {}
        start, end = coverage.bucket_of(end, period, zone)
        at = datetime.fromtimestamp(start, UTC)
        grid[at] = not spans or at in seen or coverage.hours_within(spans, start, end) > 0
    return grid

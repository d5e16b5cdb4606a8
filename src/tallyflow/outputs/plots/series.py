"""Takes from a table the few lines or bars that a plot shows."""

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from math import nan
from pathlib import Path
from typing import Any

import polars as pl

from tallyflow.config.jobs.base import Job
from tallyflow.config.moments import zone_rules
from tallyflow.config.plot import Plot
from tallyflow.errors import TallyError, nearest
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.coverage import Span

LINES, BARS = 6, 20
PLACES_OF_CYCLE = {"hour_of_day": range(24), "weekday": range(1, 8)}
MOST_FILLED = 200_000  # buckets; one stray date centuries away must not make millions
DRAWN_YEARS = (100, 8999)  # an axis cannot reach the ends of the calendar, which mean "never"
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
    gaps: list[Span] = field(default_factory=list)  # the hours without input
    far_points: int = 0  # left out, since they lie outside DRAWN_YEARS
    partly_covered: set[Any] = field(default_factory=set)  # places along the axis


def read_drawing(job: Job, plot: Plot, path: Path, covered: dict[str, Any]) -> Drawing:
    """Read what the plot shows from the table. `covered` is the summary's `coverage`, or empty."""
    spans = coverage.read(covered.get("spans", []))
    table = pl.scan_parquet(path)
    schema = table.collect_schema()
    x, keys, ys = _column_roles(job, plot, schema)
    column = {name: pl.nth(n) for n, name in enumerate(schema)}
    labels = [column[key].cast(pl.String).fill_null("(empty)") for key in keys]
    table = table.select(
        key=pl.concat_str(labels, separator=", ") if labels else pl.lit("all"),
        x=column[x] if x else pl.lit(0),
        **{f"y{n}": column[y].cast(pl.Float64) for n, y in enumerate(ys)},
    )
    drawing = Drawing(x or "", ys, ", ".join(keys), 0, gaps=coverage.gaps(spans))
    totals = table.group_by("key").agg(pl.col("y0").sum()) if x else table.drop("x")
    totals = totals.filter(pl.any_horizontal(pl.exclude("key").is_not_null())).fill_null(nan)
    top = plot.top or max(1, (LINES if x else BARS) // len(ys))
    drawing.keys = totals.select(pl.len()).collect(engine="streaming").item()
    if drawing.keys > top or x:
        order = [pl.col("y0").fill_nan(0).abs(), "key"]
        totals = totals.top_k(top, by=order, reverse=[False, True]).sort(
            order, descending=[True, False]
        )
    chosen = {key: row for key, *row in totals.collect(engine="streaming").iter_rows()}
    if not x:
        drawing.bars = chosen
        return drawing
    points = (
        table.filter(pl.col("key").is_in(list(chosen))).drop_nulls("x").collect(engine="streaming")
    )
    if schema[x].is_temporal():
        drawing.zone = getattr(schema[x], "time_zone", None) or covered.get("timezone", job.zone())
    if getattr(schema[x], "time_zone", None):  # or Polars would apply zone rules of its own
        points = points.with_columns(pl.col("x").dt.convert_time_zone("UTC"))
    if schema[x] in (pl.Date, pl.Datetime):
        near = points.filter(pl.col("x").dt.year().is_between(*DRAWN_YEARS))
        points, drawing.far_points = near, len(points) - len(near)
    values: dict[str, dict[Any, list[float]]] = {key: {} for key in chosen}
    for key, at, *row in points.with_columns(pl.exclude("key", "x").fill_null(nan)).iter_rows():
        values[key][_instant(at, drawing.zone) if drawing.zone else at] = row
    seen = {at for line in values.values() for at in line}
    period, zone = job.period(), drawing.zone or job.zone()
    if spans and not period:
        period = coverage.period_of({int(at.timestamp()) for at in seen}, spans, zone)
    grid = _grid(period, zone, seen, spans)
    if not job.period():  # a row that a query leaves out need not mean 0
        inside = (at for at in grid if spans[0][0] <= at.timestamp() < spans[-1][1])
        grid = {at: False for at in inside if not grid[at]}
    for each in coverage.partly_covered(spans, period, zone):
        start = each["bucket"]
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
    job: Job, plot: Plot, schema: pl.Schema
) -> tuple[str | None, list[str], list[str]]:
    """Return the x column of a line plot (None for bars), the key columns and the value columns."""
    if job.value_columns():
        for name in plot.y:
            if schema[name].is_temporal():
                raise TallyError(f"plot.y: {name} holds times, and only numbers can be drawn.")
        numbers = [name for name in job.drawn_by_default() if not schema[name].is_temporal()]
        keys, ys = job.key_columns(), plot.y or numbers or job.value_columns()[:1]
        return (keys[0], keys[1:], ys) if job.period() else (None, keys, ys)
    for name in filter(None, (plot.x, *plot.y)):
        if name not in schema:
            raise TallyError(f"plot: the query has no column {name!r}. {nearest(name, schema)}")
    x = plot.x or next(iter(schema))
    numeric = [name for name in schema if schema[name].is_numeric()]
    ys = plot.y or [name for name in numeric if name != x] or [x]
    if not set(ys) <= set(numeric):
        raise TallyError("plot: there is no column of numbers to draw. Set plot.y.")
    texts = [name for name in schema if schema[name] == pl.String and name != x]
    if schema[x].is_temporal():
        return x, texts, ys
    if plot.zoom or plot.mark:
        raise TallyError("plot: zoom and mark need a time column as x.")
    keys = texts if x in ys else [x, *texts]
    return None, keys, ys


def _instant(at: datetime | date, zone: str) -> datetime:
    """Convert to UTC, since two local times in a repeated hour would compare equal."""
    moment = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone_rules(zone))).astimezone(UTC)


def _grid(period: str | None, zone: str, seen: set[Any], spans: list[Span]) -> dict[Any, bool]:
    """Map each time bucket in range to whether input covers it. If so, a missing row means 0."""
    if period in PLACES_OF_CYCLE:
        hours = coverage.hours_of_cycle(spans, period, zone)
        return {place: place in hours or not spans for place in PLACES_OF_CYCLE[period]}
    if not period or not (seen or spans):
        return {}
    times = [int(at.timestamp()) for at in seen]
    times += [hour for start, end in spans for hour in (start, end - coverage.HOUR)]
    end, last = min(times), max(times)
    grid: dict[Any, bool] = {}
    while end <= last:
        if len(grid) > MOST_FILLED:
            return {}
        start, end = coverage.bucket_of(end, period, zone)
        at = datetime.fromtimestamp(start, UTC)
        grid[at] = not spans or at in seen or coverage.hours_within(spans, start, end) > 0
    return grid

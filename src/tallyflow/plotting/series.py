"""Takes from a table the few lines or bars that a plot shows."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from math import nan
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tallyflow.config.plot import Plot
from tallyflow.errors import TallyError, nearest
from tallyflow.kinds.base import Job

LINES, BARS = 6, 20
MOST_FILLED = 200_000  # buckets; one stray date centuries away must not make millions
NOT_ADDITIVE = ("min_", "max_", "mean_")


@dataclass
class Drawing:
    x_name: str
    y_name: str
    key_name: str
    keys: int  # how many there are, drawn or not
    lines: dict[str, tuple[list[Any], list[float]]] | None = None
    bars: dict[str, float] | None = None
    zone: str | None = None  # set for a time axis


def read_drawing(job: Job, plot: Plot, path: Path, covered: list[list[str]] | None) -> Drawing:
    table = pl.scan_parquet(path)
    schema = table.collect_schema()
    x, keys, y = _roles(job, plot, schema)
    column = {name: pl.nth(n) for n, name in enumerate(schema)}
    labels = [column[key].cast(pl.String).fill_null("(empty)") for key in keys]
    table = table.select(
        key=pl.concat_str(labels, separator=", ") if labels else pl.lit("all"),
        y=column[y].cast(pl.Float64),
        x=column[x] if x else pl.lit(0),
    )
    drawing = Drawing(x or "", y, ", ".join(keys), 0)
    totals = table.group_by("key").agg(pl.col("y").sum()) if x else table.drop("x").drop_nulls()
    top = plot.top or (LINES if x else BARS)
    drawing.keys = totals.select(pl.len()).collect(engine="streaming").item()
    if drawing.keys > top or x:
        order = [pl.col("y").abs(), "key"]
        totals = totals.top_k(top, by=order, reverse=[False, True]).sort(
            order, descending=[True, False]
        )
    chosen = dict(totals.collect(engine="streaming").iter_rows())
    if not x:
        drawing.bars = chosen
        return drawing
    points = (
        table.filter(pl.col("key").is_in(list(chosen))).drop_nulls("x").collect(engine="streaming")
    )
    if schema[x].is_temporal():
        drawing.zone = getattr(schema[x], "time_zone", None) or job.zone()
    values: dict[str, dict[Any, float]] = {key: {} for key in chosen}
    for key, value, at in points.iter_rows():
        values[key][_instant(at, drawing.zone) if drawing.zone else at] = (
            nan if value is None else value
        )
    grid = _grid(job.period(), job.zone(), {at for line in values.values() for at in line}, covered)
    absent = nan if y.startswith(NOT_ADDITIVE) else 0.0
    drawing.lines = {}
    for key, line in values.items():
        xs = sorted({*grid, *line})
        drawing.lines[key] = xs, [line.get(at, absent if grid.get(at) else nan) for at in xs]
    return drawing


def _roles(job: Job, plot: Plot, schema: pl.Schema) -> tuple[str | None, list[str], str]:
    """The column along a line plot's axis (none for bars), the key columns, and the value."""
    if values := job.value_columns():
        keys = job.key_columns()
        default = values[1] if values[0] == "rows" and len(values) > 1 else values[0]
        return (
            (keys[0], keys[1:], plot.y or default)
            if job.period()
            else (None, keys, plot.y or default)
        )
    for name in filter(None, (plot.x, plot.y)):
        if name not in schema:
            raise TallyError(f"plot: the query has no column {name!r}. {nearest(name, schema)}")
    x = plot.x or next(iter(schema))
    numeric = [name for name in schema if schema[name].is_numeric()]
    y = plot.y or next((name for name in reversed(numeric) if name != x), x)
    if y not in numeric:
        raise TallyError("plot: there is no column of numbers to draw. Set plot.y.")
    texts = [name for name in schema if schema[name] == pl.String and name != x]
    if schema[x].is_temporal():
        return x, texts, y
    if plot.zoom or plot.mark:
        raise TallyError("plot: zoom and mark need a time column as x.")
    return None, [x] * (x != y) + texts, y


def _instant(at: datetime | date, zone: str) -> datetime:
    """In UTC, since two local times in the repeated hour compare equal."""
    moment = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))).astimezone(UTC)


def _grid(
    period: str | None, zone: str, seen: set[Any], covered: list[list[str]] | None
) -> dict[Any, bool]:
    """Every bucket in range, and whether any input covers it: if so, no match means 0."""
    spans = [tuple(map(datetime.fromisoformat, span)) for span in covered or ()]
    if period == "hour_of_day":
        hours = _hours_of_day(spans, ZoneInfo(zone))
        return {hour: hour in hours or not spans for hour in range(24)}
    if not period or not (seen or spans):
        return {}
    first = min([*seen, *(start for start, _ in spans)])
    beyond = max([*(at + timedelta(seconds=1) for at in seen), *(end for _, end in spans)])
    starts = [start for start, _ in spans]
    grid: dict[Any, bool] = {}
    for start, end in _buckets(period, ZoneInfo(zone), first):
        if start >= beyond:
            break
        if len(grid) > MOST_FILLED:
            return {}
        latest = bisect_right(starts, end - timedelta(seconds=1)) - 1
        grid[start] = not spans or start in seen or (latest >= 0 and spans[latest][1] > start)
    return grid


def _buckets(period: str, zone: ZoneInfo, first: datetime) -> Iterator[tuple[datetime, datetime]]:
    while period == "hour":
        yield first, (first := first + timedelta(hours=1))
    day = first.astimezone(zone).date()
    day -= timedelta(days={"day": 0, "week": day.weekday(), "month": day.day - 1}[period])
    while True:
        after = day + timedelta(days={"day": 1, "week": 7, "month": 31}[period])
        after = after.replace(day=1) if period == "month" else after
        yield _instant(day, zone.key), _instant(after, zone.key)
        day = after


def _hours_of_day(spans: list[tuple[datetime, ...]], zone: ZoneInfo) -> set[int]:
    hours = set()
    for start, end in spans:
        steps = range(min(48, (end - start) // timedelta(hours=1)))
        hours |= {(start + timedelta(hours=n)).astimezone(zone).hour for n in steps}
    return hours

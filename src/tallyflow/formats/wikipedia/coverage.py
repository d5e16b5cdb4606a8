"""Works out which hours a job's input covers, and which time buckets it covers only in part."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

from tallyflow.config.jobs.buckets import CYCLES
from tallyflow.config.moments import first_moment, is_moment, last_moment, zone_rules
from tallyflow.config.where import Condition

MINUTE, HOUR = 60, 3600
TimeSpan = tuple[
    int, int
]  # from the start of one hour to the start of a later one, in Unix seconds


def joined(spans: Iterable[TimeSpan]) -> list[TimeSpan]:
    """Return the same hours as spans that are in order and do not touch."""
    merged: list[TimeSpan] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        elif start < end:
            merged.append((start, end))
    return merged


def gaps(spans: list[TimeSpan]) -> list[TimeSpan]:
    return [(before[1], after[0]) for before, after in pairwise(spans)]


def combined(sources: list[list[TimeSpan]]) -> list[TimeSpan]:
    """Return the hours that some source covers, except any that lie in a gap of a source."""
    whole = joined(span for spans in sources for span in spans)
    if not whole:
        return []
    holes = joined(gap for spans in [whole, *sources] for gap in gaps(spans))
    return joined(gaps([(0, whole[0][0]), *holes, (whole[-1][1], 0)]))


def bound_hours(condition: Condition, zone: str) -> tuple[int | None, int | None]:
    """Return the first hour that a condition on time lets through, and the hour after its last."""
    start = end = None
    if condition.min and is_moment(condition.min):
        start = math.ceil(first_moment(condition.min, zone).timestamp() / HOUR) * HOUR
    if condition.max and is_moment(condition.max):
        last = last_moment(condition.max, zone).replace(microsecond=0)
        end = (int(last.timestamp()) // HOUR + 1) * HOUR
    return start, end


def clipped(spans: list[TimeSpan], start: int | None, end: int | None) -> list[TimeSpan]:
    """Return the parts of the spans that lie between `start` and `end`. None means no limit."""
    return joined(
        (a if start is None else max(a, start), b if end is None else min(b, end)) for a, b in spans
    )


def hours_within(spans: list[TimeSpan], start: int, end: int) -> int:
    """Count the covered hours that start in a bucket."""
    start, end = (-(-edge // HOUR) * HOUR for edge in (start, end))
    seconds = 0
    for first, beyond in islice(spans, bisect_right(spans, start, key=lambda s: s[1]), None):
        if first >= end:
            break
        seconds += min(beyond, end) - max(first, start)
    return seconds // HOUR


def bucket_of(moment: int, period: str, zone: str) -> TimeSpan:
    """Return the start and end of the bucket, such as a day or a week, that holds a moment."""
    if period in ("minute", "hour"):
        return moment, moment + (MINUTE if period == "minute" else HOUR)
    day = datetime.fromtimestamp(moment, zone_rules(zone)).date()
    if period == "year":
        day, after = date(day.year, 1, 1), date(day.year + 1, 1, 1)
    elif period == "month":
        day = day.replace(day=1)
        after = (day + timedelta(days=31)).replace(day=1)
    elif period == "week":
        day -= timedelta(days=day.weekday())
        after = day + timedelta(days=7)
    else:
        after = day + timedelta(days=1)
    return seconds_of(day, zone), seconds_of(after, zone)


def seconds_of(at: datetime | date, zone: str) -> int:
    """Return a date or a time in Unix seconds. Without an offset it is taken to be in `zone`."""
    moment = at if isinstance(at, datetime) else datetime(at.year, at.month, at.day)
    return int((moment if moment.tzinfo else moment.replace(tzinfo=zone_rules(zone))).timestamp())


def period_of(times: Collection[int], spans: list[TimeSpan], zone: str) -> str:
    """Return the longest period whose buckets start at all of a query's `times` near `spans`."""
    year = 366 * 24 * HOUR
    near = [at for at in times if spans[0][0] - year < at < spans[-1][1]]
    for period in ("year", "month", "week", "day"):
        if near and all(bucket_of(at, period, zone)[0] == at for at in near):
            # One time alone may be a day that happens to be a Monday or the 1st, or a January.
            alone = len(near) == 1 and period != "day"
            shorter = "month" if period == "year" else "day"
            if not alone or not hours_within(spans, *bucket_of(near[0], shorter, zone)):
                return period
    return "hour"


def hours_of_day(spans: list[TimeSpan], zone: str) -> Counter[int]:
    """Count how often each hour of the day is covered."""
    clock = zone_rules(zone)
    hours = (hour for start, end in spans for hour in range(start, end, HOUR))
    return Counter(datetime.fromtimestamp(hour, clock).hour for hour in hours)


def hours_of_weekdays(spans: list[TimeSpan], zone: str) -> Counter[int]:
    """Count each weekday's covered hours. A whole day counts as 24, also when the clocks change."""
    days: dict[int, Fraction] = {}
    for moment, beyond in spans:
        while moment < beyond:
            start, end = bucket_of(moment, "day", zone)
            weekday = datetime.fromtimestamp(moment, zone_rules(zone)).isoweekday()
            share = Fraction(
                hours_within([(moment, beyond)], start, end), -start // HOUR - -end // HOUR
            )
            days[weekday] = days.get(weekday, Fraction()) + share
            moment = -(-end // HOUR) * HOUR
    return Counter({weekday: round(24 * covered) for weekday, covered in days.items()})


def hours_of_cycle(spans: list[TimeSpan], cycle: str, zone: str) -> Counter[int]:
    """Count the covered hours of each hour of the day, or of each weekday."""
    return (hours_of_weekdays if cycle == "weekday" else hours_of_day)(spans, zone)


def partly_covered(spans: list[TimeSpan], period: str | None, zone: str) -> list[dict[str, Any]]:
    """Return each bucket that has input for only some of its hours."""
    if period in (None, "minute", "hour"):
        return []
    assert period
    if period in CYCLES:
        counts = hours_of_cycle(spans, period, zone)
        most = max(counts.values(), default=0)
        return [
            {"bucket": h, "hours": n, "of": most} for h, n in sorted(counts.items()) if n < most
        ]
    edges = {bucket_of(at, period, zone) for start, end in spans for at in (start, end - HOUR)}
    buckets = (
        {
            "bucket": datetime.fromtimestamp(start, zone_rules(zone)).isoformat(),
            "hours": hours_within(spans, start, end),
            "of": -start // HOUR - -end // HOUR,
        }
        for start, end in sorted(edges)
    )
    return [bucket for bucket in buckets if bucket["hours"] != bucket["of"]]


def iso(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def written(spans: list[TimeSpan]) -> list[list[str]]:
    """Return the spans in ISO 8601, as a summary stores them."""
    return [[iso(start), iso(end)] for start, end in spans]


def read(spans: list[list[str]]) -> list[TimeSpan]:
    """Return the spans that `written` has spelt."""
    seconds = [[int(datetime.fromisoformat(edge).timestamp()) for edge in span] for span in spans]
    return [(start, end) for start, end in seconds]

"""What a job's summary takes from its input: the hours covered, and other jobs' warnings."""

from pathlib import Path
from typing import Any

import polars as pl

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.base import Job
from tallyflow.config.jobs.sql import Sql
from tallyflow.formats.wikipedia import coverage
from tallyflow.outputs import warnings
from tallyflow.plan.scan import Predicate

Summary = dict[str, Any]


def inherit(
    summary: Summary,
    job: Job,
    predicates: list[Predicate],
    upstream: dict[str, Summary],
    table: Path,
) -> None:
    summary["complete"] &= all(each["complete"] for each in upstream.values())
    summary["upstream_warnings"] = _upstream_warnings(upstream)
    if covered := _coverage_of(job, predicates, summary, list(upstream.values()), table):
        summary["coverage"] = covered


def _upstream_warnings(upstream: dict[str, Summary]) -> dict[str, list[str]]:
    """Return them by the job in which they arose, so that one reached by two ways is shown once."""
    found: dict[str, list[str]] = {}
    for name, summary in upstream.items():
        found |= summary.get("upstream_warnings", {})
        if own := warnings.own_warnings(summary):
            found[name] = own
    return found


def _coverage_of(
    job: Job, predicates: list[Predicate], summary: Summary, upstream: list[Summary], table: Path
) -> Summary | None:
    """Return the hours behind a job's table; None where its input does not tell them."""
    sources = [each["coverage"] for each in upstream if "coverage" in each]
    spans = coverage.read(summary.get("hours", {}).get("covered", []))
    spans = spans or coverage.combined([coverage.read(each["spans"]) for each in sources])
    period, zone = job.period(), job.zone()
    for name, condition in predicates:
        if normalize_name(name) == "time":
            spans = coverage.clipped(spans, *coverage.bound_hours(condition, zone))
    if spans and isinstance(job, Sql):
        period, zone = _buckets_of_query(job, table, spans, sources)
    if not spans:
        return None
    return {
        "spans": coverage.written(spans),
        "timezone": zone,
        "every": period,
        "partly_covered": coverage.partly_covered(spans, period, zone),
    }


def _buckets_of_query(
    job: Sql, path: Path, spans: list[coverage.Span], sources: list[Summary]
) -> tuple[str | None, str]:
    """Find the period and zone of a query's times from its table, since it may group them anew."""
    timed_first = sorted(sources, key=lambda each: not each["every"])
    zone = job.timezone or next((each["timezone"] for each in timed_first), "UTC")
    table = pl.scan_parquet(path, glob=False)
    for n, kind in enumerate(table.collect_schema().dtypes()):
        if kind in (pl.Date, pl.Datetime):
            zone = getattr(kind, "time_zone", None) or zone
            times = table.select(pl.nth(n).drop_nulls().unique()).collect().to_series()
            times = times.filter(times.dt.year().is_between(1900, 2200))
            seconds = {coverage.seconds_of(at, zone) for at in times}
            return coverage.period_of(seconds, spans, zone), zone
    return None, zone

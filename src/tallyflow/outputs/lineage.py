"""Adds to a job's summary what comes from its input: the hours covered, and upstream warnings."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.base import Job
from tallyflow.config.jobs.sql import Sql
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.coverage import HOUR
from tallyflow.outputs import warnings
from tallyflow.outputs.log_coverage import SHORT_PERIODS, Logged, read_logged
from tallyflow.outputs.stored_table import StoredTable
from tallyflow.plan.scan import Predicate
from tallyflow.values.arrow_columns import as_datetime64

Summary = dict[str, Any]
FIRST_YEAR, BEYOND_LAST_YEAR = np.datetime64("1900"), np.datetime64("2201")


def inherit(
    summary: Summary,
    job: Job,
    predicates: list[Predicate],
    upstream: dict[str, Summary],
    table: Path,
) -> None:
    """Add to `summary` the upstream jobs' completeness and warnings, and the hours covered."""
    summary["complete"] &= all(source["complete"] for source in upstream.values())
    summary["upstream_warnings"] = _upstream_warnings(upstream)
    if covered := _coverage_of(job, predicates, summary, list(upstream.values()), table):
        summary["coverage"] = covered


def _upstream_warnings(upstream: dict[str, Summary]) -> dict[str, list[str]]:
    """Return the upstream warnings by the job in which they arose, so that each is shown once."""
    by_job: dict[str, list[str]] = {}
    for name, summary in upstream.items():
        by_job |= summary.get("upstream_warnings", {})
        if own := warnings.own_warnings(summary):
            by_job[name] = own
    return by_job


def _coverage_of(
    job: Job, predicates: list[Predicate], summary: Summary, upstream: list[Summary], table: Path
) -> Summary | None:
    """Return the hours behind a job's table; None where its input does not tell them."""
    sources = [source["coverage"] for source in upstream if "coverage" in source]
    spans = coverage.read(summary.get("hours", {}).get("covered", []))
    period, zone = job.period(), job.zone()
    logged = None if spans else read_logged([summary], zone)
    if logged:
        spans = logged.hours(zone)
    elif not spans:
        spans = coverage.combined([coverage.read(source["spans"]) for source in sources])
        logged = read_logged(sources, zone) if all("logged" in own for own in sources) else None
    for name, condition in predicates:
        if normalize_name(name) == "time":
            spans = coverage.clipped(spans, *coverage.bound_hours(condition, zone))
    if not spans:
        return None
    starts = None
    if isinstance(job, Sql):
        period, zone, starts = _buckets_of_query(job, table, spans, sources)
    covered = {
        "spans": coverage.written(spans),
        "timezone": zone,
        "every": period,
        "partly_covered": coverage.partly_covered(spans, period, zone),
    }
    return _with_ends_of_log(covered, logged, starts) if logged else covered


def _with_ends_of_log(covered: Summary, logged: Logged, starts: set[int] | None) -> Summary:
    """Add the hours or minutes in which a log starts and ends. `starts` has a query's times."""
    period, zone, spans = covered["every"], covered["timezone"], coverage.read(covered["spans"])
    partly = covered["partly_covered"] + logged.partly_covered(period, zone, spans)
    if starts is not None:  # they may be those of single lines, or of some buckets only
        are_buckets = period not in SHORT_PERIODS or len({start % HOUR for start in starts}) == 1
        partly = [
            bucket
            for bucket in partly
            if are_buckets and datetime.fromisoformat(bucket["bucket"]).timestamp() in starts
        ]
    return covered | {"partly_covered": partly, "logged": coverage.written([logged])}


def _buckets_of_query(
    job: Sql, path: Path, spans: list[coverage.TimeSpan], sources: list[Summary]
) -> tuple[str | None, str, set[int]]:
    """Find a query's period, zone and times in its table, since it may group them anew."""
    timed_first = sorted(sources, key=lambda source: not source["every"])
    zone = job.timezone or next((source["timezone"] for source in timed_first), "UTC")
    table = StoredTable(path)
    for name, column_type in table.types.items():
        if pa.types.is_date(column_type) or pa.types.is_timestamp(column_type):
            own_zone, seconds = getattr(column_type, "tz", None), set[int]()
            for batch in table.batches([name]):
                times = np.unique(as_datetime64(batch[name]).astype("datetime64[s]"))
                times = times[(times >= FIRST_YEAR) & (times < BEYOND_LAST_YEAR)]
                clocks_zone = "UTC" if own_zone else zone
                seconds.update(coverage.seconds_of(at, clocks_zone) for at in times.tolist())
            zone = own_zone or zone
            return coverage.period_of(seconds, spans, zone), zone, seconds
    return None, zone, set()

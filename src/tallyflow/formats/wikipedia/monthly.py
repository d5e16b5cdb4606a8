"""Refuses what monthly `pageview_complete` files, which count by UTC day, cannot answer."""

import re
from collections.abc import Iterator
from datetime import datetime

from tallyflow.config.base import normalize_name
from tallyflow.config.dataset import Dataset
from tallyflow.config.jobs.base import RowJob
from tallyflow.config.moments import zone_rules
from tallyflow.formats.wikipedia.coverage import bound_hours
from tallyflow.formats.wikipedia.stamps import DAY, HOUR


def finer_than_days(job: RowJob, dataset: Dataset, first: int, last: int) -> Iterator[str]:
    """Each setting that splits a UTC day between the hours `first` and `last`, with its cure."""
    period, zone = job.period(), zone_rules(job.zone())
    midnights = range(first, last + HOUR + 1, DAY)
    if period in ("hour", "hour_of_day"):
        yield f"`every: {period}` needs hours. Use every: day"
    elif period and any(datetime.fromtimestamp(each, zone).utcoffset() for each in midnights):
        yield f"days in {job.zone()} start at another hour. Set timezone: UTC"
    conditions = [
        c for name, top in job.where.items() if normalize_name(name) == "time" for c in top.nested()
    ]
    for condition in conditions:
        for hour in bound_hours(condition, job.zone()):
            if hour is not None and first < hour <= last and hour % DAY:
                yield "`where.time` cuts a day in two. Give whole dates, with timezone: UTC"
    for name, expression in job.derives(dataset).items():
        if re.search(r"(?is)^(?=.*\btime\b).*(\bhour\b|(?-i:%[HIklRT]))", expression):
            yield f"derive.{name} needs hours. Leave it out"

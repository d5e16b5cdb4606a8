"""Refuses a job that would cut the time buckets of the table that it reads."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from tallyflow.config.base import normalize_name
from tallyflow.config.jobs.base import ConfigErrors, RowJob
from tallyflow.config.moments import DATE, first_moment, is_moment, zone_rules
from tallyflow.config.where import Condition

CYCLES = ("hour_of_day", "weekday")  # they come round again, so a table by them has no time
_OF_DAYS = ("day", "weekday", "week", "month", "year")
# The periods that are made of whole buckets of each period.
FITS_INTO = {
    "minute": ("minute", "hour", "hour_of_day", *_OF_DAYS),
    "hour": ("hour", "hour_of_day", *_OF_DAYS),
    "day": _OF_DAYS,
    "week": ("week",),
    "month": ("month", "year"),
    "year": ("year",),
}
HOUR, MINUTE, SECOND = timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1)
# Long ago nearly any two zones were some minutes apart, so only these times are compared.
SEASONS = [datetime(year, month, 1, tzinfo=UTC) for year in range(1990, 2040) for month in (1, 7)]


class Buckets(NamedTuple):
    """The buckets of time that the job `name` counts by."""

    name: str
    period: str
    zone: str

    def cuts_by(self, job: RowJob, conditions: list[tuple[str, Condition]]) -> ConfigErrors:
        """Yield each key of `job` that would cut a bucket, with the cure."""
        counts = f"{self.name} counts by {self.period}"
        if period := job.period():
            if period not in FITS_INTO[self.period]:
                yield "every", f"{counts}, which does not fit into this."
            if self.period not in ("minute", "hour") and job.zone() != self.zone:
                yield "timezone", f"{counts} in {self.zone}. Use that."
            elif self.period == "hour" and not _share_hours(self.zone, job.zone()):
                cure = f"Give {self.name} timezone: {job.zone()}."
                yield "timezone", f"{counts} in {self.zone}, whose hours this zone cuts. {cure}"
        for bound, is_upper in _time_bounds(conditions):
            if not self._is_edge(bound, job.zone(), is_upper):
                problem = f"{counts} in {self.zone}, and {bound} falls inside one {self.period}."
                cure = f"Let min start one and max end one, or move the condition to {self.name}."
                yield "where", f"{problem} {cure}"

    def _is_edge(self, bound: str, zone: str, is_upper: bool) -> bool:
        """Tell whether a bucket starts at a lower bound, or ends with an upper one's day, minute or second."""
        try:
            moment = first_moment(bound, zone)
            if is_upper and re.fullmatch(DATE, bound):
                moment += timedelta(days=1)
            elif is_upper and self.period == "minute":
                moment = moment.replace(microsecond=0) + SECOND
            elif is_upper:
                moment = moment.replace(second=0, microsecond=0) + MINUTE
            clock = moment.astimezone(zone_rules(self.zone))
        except OverflowError:  # the first or last day of the calendar, which stands for no bound
            return True
        if self.period == "minute":
            return clock.time() == time(clock.hour, clock.minute)
        if self.period == "hour":
            return clock.time() == time(clock.hour)
        midnight = datetime.combine(clock.date(), time(), clock.tzinfo)
        starts_period = {
            "day": True,
            "week": clock.weekday() == 0,
            "month": clock.day == 1,
            "year": (clock.month, clock.day) == (1, 1),
        }
        return clock.timestamp() == midnight.timestamp() and starts_period[self.period]


def _time_bounds(conditions: list[tuple[str, Condition]]) -> Iterator[tuple[str, bool]]:
    """Yield each bound on `time`, and whether it is an upper one."""
    for name, top in conditions:
        for condition in top.nested() if normalize_name(name) == "time" else ():
            for bound, is_upper in ((condition.min, False), (condition.max, True)):
                if bound and is_moment(bound):
                    yield bound, is_upper


def _share_hours(one: str, other: str) -> bool:
    def offset(moment: datetime, zone: str) -> timedelta:
        return moment.astimezone(zone_rules(zone)).utcoffset() or timedelta()

    return not any((offset(season, one) - offset(season, other)) % HOUR for season in SEASONS)

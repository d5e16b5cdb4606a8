"""Refuses what monthly `pageview_complete` files, which count by UTC day, cannot answer."""

from collections.abc import Iterator
from datetime import datetime

from tallyflow.config.moments import zone_rules
from tallyflow.formats.rules import TimeNeeds
from tallyflow.formats.wikipedia.coverage import bound_hours
from tallyflow.formats.wikipedia.stamps import DAY, HOUR


def finer_than_days(needs: TimeNeeds, first: int, last: int) -> Iterator[str]:
    """Yield each setting that splits a UTC day between the hours `first` and `last`, with its cure."""
    period, zone = needs.period, zone_rules(needs.zone)
    midnights = range(first, last + HOUR + 1, DAY)
    if period in ("hour", "hour_of_day"):
        yield f"`every: {period}` needs hours. Use every: day"
    elif period and any(
        datetime.fromtimestamp(midnight, zone).utcoffset() for midnight in midnights
    ):
        yield f"days in {needs.zone} start at another hour. Set `timezone: UTC`"
    for condition in needs.conditions:
        for hour in bound_hours(condition, needs.zone):
            if hour is not None and first < hour <= last and hour % DAY:
                yield "`where.time` cuts a day in two. Give whole dates, with `timezone: UTC`"
    for user in needs.users_of_the_hour:
        yield f"{user} needs hours. Leave it out"

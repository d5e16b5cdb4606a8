"""Converts between instants and clock readings, both in microseconds since 1970, by `zone_rules`.

Polars, pandas and DuckDB each find zone rules of their own, so none of them is asked.
"""

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from tallyflow.config.moments import DATE, zone_rules

Micros = NDArray[np.int64]
SECOND = 1_000_000
DAY = 86_400 * SECOND
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Just inside Python's years 1 to 9999; no zone changes its clocks in the days left out.
FIRST_SECOND, LAST_SECOND = -62_135_000_000, 253_402_000_000


def micros_of(moment: datetime) -> int:
    """Return microseconds: of an instant if `moment` has an offset, or else of a clock reading."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def changes_near(times: Micros, zone: str) -> tuple[Micros, Micros, Micros]:
    """Return when the clocks change within a day of each time, and the offsets before and after.

    Where they do not change, the two offsets are equal. No zone changes twice in three days.
    """
    rules = zone_rules(zone)
    days, positions = np.unique(times // DAY, return_inverse=True)
    changes = np.array([_change_near(day, rules) for day in days.tolist()], np.int64)
    change, before, after = (changes.reshape(-1, 3) * SECOND)[positions].T
    return change, before, after


def offsets_at(instants: Micros, zone: str) -> Micros:
    """Return the zone's offset from UTC at each instant, in microseconds."""
    change, before, after = changes_near(instants, zone)
    return np.where(instants < change, before, after)


def instants_of(clocks: Micros, zone: str) -> tuple[Micros, Micros]:
    """Return each clock reading's first and last instant. A skipped reading moves to the end of its gap."""
    change, before, after = changes_near(clocks, zone)
    early, late = clocks - before, clocks - after
    first = np.where(early < change, early, np.maximum(late, change))
    return first, np.where(late >= change, late, first)


def limits_of(bound: str, zone: str, lower: bool) -> tuple[int, int]:
    """Return an inclusive bound of `where` as a limit on instants, and as one on clock readings."""
    moment = datetime.fromisoformat(bound)
    whole_day = not lower and bool(re.fullmatch(DATE, bound))
    given = np.array([micros_of(moment) + whole_day * DAY])
    instant = given if moment.tzinfo else instants_of(given, zone)[0]
    skipped = not moment.tzinfo and (instant + offsets_at(instant, zone) != given).all()
    if whole_day or (skipped and not lower):
        instant = instant - 1
    clock = instant + offsets_at(instant, zone)
    if lower:  # the readings that were skipped just before it count as this instant
        clock = np.minimum(clock, instant + offsets_at(instant - 1, zone))
    return int(instant[0]), int(clock[0])


def _change_near(day: int, rules: ZoneInfo) -> tuple[int, int, int]:
    def offset(second: int) -> int:
        moment = EPOCH + timedelta(seconds=min(max(second, FIRST_SECOND), LAST_SECOND))
        return int((moment.astimezone(rules).utcoffset() or timedelta()).total_seconds())

    seconds = range((day - 1) * 86_400, (day + 2) * 86_400)
    before, after = offset(seconds[0]), offset(seconds[-1])
    if before == after:
        return seconds[0], before, after
    return seconds[bisect_left(seconds, True, key=lambda s: offset(s) != before)], before, after

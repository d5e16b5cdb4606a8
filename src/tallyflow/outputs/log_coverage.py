"""Tells which hours and time buckets a log covers, from its earliest line to its latest."""

from datetime import datetime
from typing import Any, NamedTuple

from tallyflow.config.moments import zone_rules
from tallyflow.formats.wikipedia import coverage
from tallyflow.formats.wikipedia.coverage import HOUR, MINUTE, TimeSpan

# By period: its seconds, and the unit in which its covered part is counted, with that one's seconds.
SHORT_PERIODS = {"hour": (HOUR, "minutes", MINUTE), "minute": (MINUTE, "seconds", 1)}


class Logged(NamedTuple):
    """Holds the times of the earliest and the latest line, in Unix seconds."""

    first: int
    last: int

    def hours(self, zone: str) -> list[TimeSpan]:
        """Return the hours of UTC that start within the hours of `zone` that the log touches."""
        first, last = (-(-_start(time, HOUR, zone) // HOUR) * HOUR for time in self)
        return [(first, last + HOUR)]

    def short_buckets(self, period: str, zone: str, spans: list[TimeSpan]) -> list[int]:
        """Return the starts of the log's first and last hour or minute, if `spans` have them."""
        if period not in SHORT_PERIODS:
            return []
        hours = {time: _start(time, HOUR, zone) for time in self}
        kept = (time for time, at in hours.items() if coverage.hours_within(spans, at, at + HOUR))
        return sorted({_start(time, SHORT_PERIODS[period][0], zone) for time in kept})

    def partly_covered(self, period: str, zone: str, spans: list[TimeSpan]) -> list[dict[str, Any]]:
        """Return each hour or minute that the log covers only in part."""
        buckets = []
        for start in self.short_buckets(period, zone, spans):
            length, unit, step = SHORT_PERIODS[period]
            first, last = max(self.first - start, 0), min(self.last - start, length - 1)
            if (count := last // step - first // step + 1) < length // step:
                bucket = datetime.fromtimestamp(start, zone_rules(zone)).isoformat()
                buckets.append({"bucket": bucket, unit: count, "of": length // step})
        return buckets


def read_logged(sources: list[dict[str, Any]], zone: str) -> Logged | None:
    """Return the span of all that these summaries or coverages list as `logged`, if any."""
    written = (time for source in sources for ends in source.get("logged", []) for time in ends)
    times = [coverage.seconds_of(datetime.fromisoformat(time), zone) for time in written]
    return Logged(min(times), max(times)) if times else None


def _start(time: int, length: int, zone: str) -> int:
    """Return the start of the hour or minute that holds `time`, by the clocks of `zone`."""
    clock = datetime.fromtimestamp(time, zone_rules(zone))
    return time - (clock.minute * MINUTE + clock.second) % length

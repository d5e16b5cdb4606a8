"""Dates and timestamps from text.

A time is one integer: its microseconds since 1970, doubled, plus 1 if it had no offset. A time
without an offset is a reading of the clock, and meets the job's zone only in the merge, so that
a change of zone reads nothing.
"""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from tallyflow.errors import TallyError

SECOND = 1_000_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A year of two digits under %Y, or milliseconds under %s, is a misreading, not a date.
EARLIEST, LATEST = ((EPOCH.replace(y) - EPOCH) // timedelta(microseconds=1) for y in (1000, 9999))
CLOCKS = [f"{gap}{clock}" for clock in ("%H:%M:%S%.f", "%H:%M") for gap in "T "]
KNOWN_FORMATS = [
    "%Y-%m-%d",
    *(f"%Y-%m-%d{clock}{offset}" for offset in ("", "%#z") for clock in CLOCKS),
    *(f"%Y/%m/%d{clock}" for clock in ("", " %H:%M:%S%.f", " %H:%M")),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),  # a month's English name, whole or short
]
DAY_AND_MONTH = r"^(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.](?:[0-9]{2}|[0-9]{4})(?:$|[ T,])"


def from_seconds(seconds: pl.Series) -> pl.Series:
    return seconds * (2 * SECOND)


def bounds_of(moment: datetime) -> tuple[int, int]:
    """The microseconds of `moment` as an instant and as a reading of its zone's clock."""
    tick = timedelta(microseconds=1)
    return (moment - EPOCH) // tick, (moment.replace(tzinfo=UTC) - EPOCH) // tick


def read_times(column: str, text: pl.Series, pattern: str | None) -> tuple[pl.Series, pl.Series]:
    """The times in `text`, null where empty or bad, and which are bad."""
    text = text.str.strip_chars()
    filled = text != ""
    if pattern:
        times = _by_pattern(text, pattern)
        return times, times.is_null() & filled
    text = text.str.replace(" UTC$", "Z") if text.str.ends_with("UTC").any() else text
    example = text.filter(filled).head(1)
    likely = next(
        (each for each in KNOWN_FORMATS if not _by_pattern(example, each).has_nulls()), None
    )
    times = _by_pattern(text, likely or KNOWN_FORMATS[0])
    for other in KNOWN_FORMATS:
        unread = (times.is_null() & filled).arg_true()
        if not len(unread):
            break
        times = times.scatter(unread, _by_pattern(text.gather(unread), other))
    bad = times.is_null() & filled
    two_ways = text.filter(bad).filter(text.filter(bad).str.contains(DAY_AND_MONTH))
    if len(two_ways):
        raise TallyError(
            f"in column {column}, {two_ways[0]!r} could be day or month first. "
            'Set the dataset\'s time.format, such as "%d/%m/%Y" or "%m/%d/%Y".'
        )
    return times, bad


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    zoned = pattern == "%s" or bool(re.search(r"%[:#]*z|%\+", pattern))
    if pattern == "%s":
        micros = text.cast(pl.Decimal(18, 6), strict=False).to_physical().cast(pl.Int64)
    else:
        try:
            micros = text.str.to_datetime(pattern, time_unit="us", strict=False).to_physical()
        except pl.exceptions.PolarsError as error:
            problem = str(error).splitlines()[0]
            raise TallyError(f"time.format {pattern!r} cannot be used: {problem}") from None
    plausible = pl.when(pl.first().is_between(EARLIEST, LATEST)).then(pl.first() * 2 + (not zoned))
    return micros.to_frame().select(plausible).to_series()

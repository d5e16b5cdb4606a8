"""Dates and timestamps from text.

A time is one integer: its microseconds since 1970, doubled, plus 1 if it had no offset. A time
without an offset is a reading of the clock, and meets the job's zone only in the merge, so that
a change of zone reads nothing.
"""

import re
from datetime import datetime

import polars as pl

from tallyflow.errors import TallyError
from tallyflow.formats.zones import DAY, SECOND, micros_of

# A year of two digits under %Y, or milliseconds under %s, is a misreading, not a date.
EARLIEST, LATEST = micros_of(datetime(1000, 1, 1)), micros_of(datetime.max) + DAY
CLOCKS = [f"{gap}{clock}" for clock in ("%H:%M:%S%.f", "%H:%M") for gap in "T "]
KNOWN_FORMATS = [
    "%Y-%m-%d",
    *(f"%Y-%m-%d{clock}{offset}" for offset in ("", "%#z") for clock in CLOCKS),
    *(f"%Y/%m/%d{clock}" for clock in ("", " %H:%M:%S%.f", " %H:%M")),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),  # a month's English name, whole or short
]
DAY_AND_MONTH = r"^(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.](?:[0-9]{2}|[0-9]{4})(?:$|[ T,])"
OFFSET = r"%[:#]*z|%\+"
NAMES_UTC = r"%s|(?<![%A-Za-z])(?:UTC|GMT|Z)\b|%[.\d]*[A-Za-z](?:UTC|GMT|Z)\b"
END_OF_DAY = r"(^|[T ])24(:00(?::00(?:\.0+)?)?(?:$|[^:.0-9]))"
# The first and the last 60 that could be the seconds.
SIXTIES = (r"^(.*?\d\d\D?)60(\D.*|)$", r"^(.*\d\d\D?)60(\D.*|)$")


def from_seconds(seconds: pl.Series) -> pl.Series:
    return seconds * (2 * SECOND)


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
    directives = pattern.replace("%%", "")
    if "%Z" in directives and not re.search(OFFSET, directives):
        return _by_zone_name(text, pattern)
    zoned = bool(re.search(f"{OFFSET}|{NAMES_UTC}", directives))
    if pattern == "%s":
        micros = text.cast(pl.Decimal(18, 6), strict=False).to_physical().cast(pl.Int64)
    else:
        micros = _parsed(text, pattern)
        if re.search("%-?[HkRTXcr+I]", directives):
            micros = _with_hour_24(_with_leap_seconds(micros, text, pattern), text, pattern)
    plausible = pl.when(pl.first().is_between(EARLIEST, LATEST)).then(pl.first() * 2 + (not zoned))
    return micros.to_frame().select(plausible).to_series()


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    try:
        return text.str.to_datetime(pattern, time_unit="us", strict=False).to_physical()
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise TallyError(f"time.format {pattern!r} cannot be used: {problem}") from None


def _by_zone_name(text: pl.Series, pattern: str) -> pl.Series:
    """Polars skips whatever stands for %Z, and only the names of UTC have one meaning."""
    utc, gmt, z = (_by_pattern(text, pattern.replace("%Z", name)) for name in ("UTC", "GMT", "Z"))
    times = utc.fill_null(gmt).fill_null(z)
    unread = text.filter(times.is_null())
    if len(named := unread.filter(_parsed(unread, pattern).is_not_null())):
        raise TallyError(
            f"time.format: %Z cannot place {named[0]!r}, because a name such as CST or IST stands "
            "for several offsets. Derive a column with the offset, as in "
            "replace(replace(t, 'PST', '-0800'), 'PDT', '-0700'), and read that with %z."
        )
    return times


def _with_leap_seconds(micros: pl.Series, text: pl.Series, pattern: str) -> pl.Series:
    """Polars reads 23:59:60 as the next midnight; it belongs with 23:59:59."""
    rows = (micros % (60 * SECOND) < SECOND).arg_true()
    rows = rows.filter(text.gather(rows).str.contains("60", literal=True))
    for sixty in SIXTIES if len(rows) else ():
        earlier = _parsed(text.gather(rows).str.replace(sixty, "${1}59${2}"), pattern)
        leaps = micros.gather(rows) - earlier == SECOND
        micros = micros.scatter(rows.filter(leaps), earlier.filter(leaps))
    return micros


def _with_hour_24(micros: pl.Series, text: pl.Series, pattern: str) -> pl.Series:
    """ISO 8601 lets 24:00 stand for the midnight that ends a day."""
    if not micros.has_nulls():
        return micros
    rows = micros.is_null().arg_true()
    rows = rows.filter(text.gather(rows).str.contains(END_OF_DAY))
    midnights = _parsed(text.gather(rows).str.replace(END_OF_DAY, "${1}00${2}"), pattern)
    return micros.scatter(rows, midnights + DAY)

"""Reads times in any of the known spellings, or by the dataset's own patterns. See `times`."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial

import polars as pl

from tallyflow.errors import TallyError
from tallyflow.kernels.codes import NO_TIME, UNUSUAL_TIME, Integers, Mask
from tallyflow.kernels.text import Text
from tallyflow.values.number_notations import says_no_value
from tallyflow.values.polars_series import to_polars
from tallyflow.values.zones import DAY, SECOND, micros_of

# A year of two digits under %Y, or milliseconds under %s, is a misreading, not a date.
EARLIEST, LATEST = micros_of(datetime(1000, 1, 1)), micros_of(datetime.max) + DAY
CLOCKS = [f"{gap}{clock}" for clock in ("%H:%M:%S%.f", "%H:%M") for gap in "T "]
KNOWN_FORMATS = [
    "%Y-%m-%d",
    *(f"%Y-%m-%d{clock}{offset}" for offset in ("", "%#z") for clock in CLOCKS),
    *(f"%Y%m%dT%H%M%S%.f{offset}" for offset in ("", "%#z")),
    "%Y-%m-%dT%H",
    *(f"%Y/%m/%d{clock}" for clock in ("", " %H:%M:%S%.f", " %H:%M")),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),  # a month's English name, whole or short
]
UNIX_PLACES = {"%s": 6, "unix": 6, "unix_ms": 3, "unix_us": 0}  # that make microseconds of them
# The seconds since 1970 of the years 1990 to 2099. As milliseconds they would fall in early 1970.
RECENT_SECONDS = (631_152_000, 4_102_444_800)
COARSER_UNITS = {"unix_ms": [1000], "unix_us": [1, 1000]}  # what a second is, misread as micros
# Digits that a pattern puts in these years are a date, though they could also count seconds.
LIKELY_DATES = (2 * micros_of(datetime(1900, 1, 1)), 2 * micros_of(datetime(2100, 1, 1)))
YEAR = r"%[-_0]?[YyGgFDxcv+s]"
HOUR_ALONE = r"^(?!.*%[-_0]?[MSRTXcr+s])(?!.*%m.*%m).*%[-_0]?[HkIl]"
DECIMAL_COMMA = r"^(.*\d\d:?\d\d),(\d)"
OFFSET = r"%[:#]*z|%\+"
NAMES_UTC = r"%s|(?<![%A-Za-z])(?:UTC|GMT|Z)\b|%[.\d]*[A-Za-z](?:UTC|GMT|Z)\b"
END_OF_DAY = r"(^|[T ])24(:00(?::00(?:\.0+)?)?(?:$|[^:.0-9]))"
# The first and the last 60 that could be the seconds.
SIXTIES = (r"^(.*?\d\d\D?)60(\D.*|)$", r"^(.*\d\d\D?)60(\D.*|)$")


def read_by_patterns(column: str, cells: Text, patterns: list[str]) -> tuple[Integers, Mask]:
    """Return the times, with UNUSUAL_TIME where no pattern fits, and which cells say NA."""
    text = to_polars(cells).str.strip_chars()
    missing = says_no_value(text)
    times = pl.Series(dtype=pl.Int64).clear(len(text)).set(missing | (text == ""), NO_TIME)
    for pattern in patterns:
        if pattern not in ("iso", *UNIX_PLACES) and not re.search(YEAR, pattern):
            raise TallyError(
                f"time.format {pattern!r} has no year (%Y). Where the values lack one, derive a "
                f"column such as \"'2024 ' || {column}\", and read that with '%Y {pattern}'."
            )
        times = _filled_in(
            times, text, _by_iso if pattern == "iso" else partial(_by_pattern, pattern=pattern)
        )
    if len(patterns) > 1 and (unit := next(filter(UNIX_PLACES.__contains__, patterns), None)):
        times = _with_counts_told_from_dates(column, text, times, patterns, unit)
    return times.fill_null(UNUSUAL_TIME).to_numpy(), missing.to_numpy()


def _with_counts_told_from_dates(
    column: str, text: pl.Series, times: pl.Series, patterns: list[str], unit: str
) -> pl.Series:
    """Settle the digits that both `unit` and a pattern read, such as 20231105."""
    counts = _by_pattern(text, unit)
    rows = counts.is_not_null().arg_true()
    digits, counts = text.gather(rows), counts.gather(rows)
    is_date = pl.repeat(False, len(rows), eager=True)
    for place, pattern in enumerate(patterns):
        if pattern == "iso" or pattern in UNIX_PLACES:
            continue
        is_likely = _by_pattern(digits, pattern).is_between(*LIKELY_DATES).fill_null(False)
        if place > patterns.index(unit) and len(dates := digits.filter(is_likely & ~is_date)):
            dates_first = sorted(patterns, key=UNIX_PLACES.__contains__)
            raise TallyError(
                f"in column {column}, {dates[0]!r} fits both {unit} and {pattern}. If it is a date, "
                f"list the patterns as {json.dumps(dates_first)}; if not, take {pattern} out."
            )
        is_date |= is_likely
    is_recent = (counts // (2 * SECOND)).is_between(*RECENT_SECONDS) & ~is_date
    return times.scatter(rows.filter(is_recent), counts.filter(is_recent))


def reads_all(values: list[str], pattern: str) -> bool:
    text = pl.Series(values)
    return not (_by_iso(text) if pattern == "iso" else _by_pattern(text, pattern)).has_nulls()


def _filled_in(
    times: pl.Series, text: pl.Series, read: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    unread = times.is_null().arg_true()
    return times.scatter(unread, read(text.gather(unread))) if len(unread) else times


def _by_iso(text: pl.Series) -> pl.Series:
    text = text.str.replace(" UTC$", "Z") if text.str.ends_with("UTC").any() else text
    text = _with_decimal_point(text)
    fitting = (known for known in KNOWN_FORMATS if not _by_pattern(text.head(1), known).has_nulls())
    times = _by_pattern(text, next(fitting, KNOWN_FORMATS[0]))
    for other in KNOWN_FORMATS:
        times = _filled_in(times, text, partial(_by_pattern, pattern=other))
    return times


def _by_pattern(text: pl.Series, pattern: str) -> pl.Series:
    directives = pattern.replace("%%", "")
    if "%Z" in directives and not re.search(OFFSET, directives):
        return _by_zone_name(text, pattern)
    zoned = bool(re.search(f"{OFFSET}|{NAMES_UTC}", directives))
    if pattern in UNIX_PLACES:
        micros, zoned = _by_unix_unit(text, pattern), True
    else:
        micros = _parsed(text, pattern)
        if re.search("%-?[HkRTXcr+I]", directives):
            micros = _with_hour_24(_with_leap_seconds(micros, text, pattern), text, pattern)
    plausible = pl.when(pl.first().is_between(EARLIEST, LATEST)).then(pl.first() * 2 + (not zoned))
    return micros.to_frame().select(plausible).to_series()


def _by_unix_unit(text: pl.Series, unit: str) -> pl.Series:
    """Return microseconds, but null for a number that is a recent date in a coarser unit."""
    exact = pl.Decimal(18, UNIX_PLACES[unit])
    micros = text.cast(exact, strict=False).to_physical().cast(pl.Int64)
    for scale in COARSER_UNITS.get(unit, ()):
        first, last = (seconds * scale for seconds in RECENT_SECONDS)
        micros = micros.set(micros.is_between(first, last).fill_null(False), None)
    return micros


def _with_decimal_point(text: pl.Series) -> pl.Series:
    has_comma = text.str.contains(",", literal=True).any()
    return text.str.replace(DECIMAL_COMMA, "${1}.${2}") if has_comma else text


def _parsed(text: pl.Series, pattern: str) -> pl.Series:
    """Return microseconds as Python's strptime would, where Polars reads a pattern otherwise."""
    if re.search(HOUR_ALONE, pattern):
        text, pattern = text + "|00", f"{pattern}|%M"
    if ":%S,%f" in pattern:
        text, pattern = _with_decimal_point(text), pattern.replace(":%S,%f", ":%S.%f")
    pattern = pattern.replace(".%f", "%.f")
    if "%f" not in pattern:
        return _by_polars(text, pattern)
    # To Polars, %f is a count of nanoseconds. Without a point, it knows only these widths.
    millis, micros, nanos = (_by_polars(text, pattern.replace("%f", f"%{n}f")) for n in (3, 6, 9))
    return millis.fill_null(micros).fill_null(nanos)


def _by_polars(text: pl.Series, pattern: str) -> pl.Series:
    try:
        return text.str.to_datetime(pattern, time_unit="us", strict=False).to_physical()
    except pl.exceptions.PolarsError as error:
        problem = str(error).splitlines()[0]
        raise TallyError(f"time.format {pattern!r} cannot be used: {problem}") from None


def _by_zone_name(text: pl.Series, pattern: str) -> pl.Series:
    """Read times by a pattern with %Z, and refuse any zone name but those of UTC.

    Polars skips whatever stands for %Z, and other names have several meanings.
    """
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
    """Move 23:59:60, which Polars reads as the next midnight, back to 23:59:59."""
    rows = (micros % (60 * SECOND) < SECOND).arg_true()
    rows = rows.filter(text.gather(rows).str.contains("60", literal=True))
    for sixty in SIXTIES if len(rows) else ():
        earlier = _parsed(text.gather(rows).str.replace(sixty, "${1}59${2}"), pattern)
        leaps = micros.gather(rows) - earlier == SECOND
        micros = micros.scatter(rows.filter(leaps), earlier.filter(leaps))
    return micros


def _with_hour_24(micros: pl.Series, text: pl.Series, pattern: str) -> pl.Series:
    """Fill in the times at 24:00, which ISO 8601 allows for the midnight that ends a day."""
    if not micros.has_nulls():
        return micros
    rows = micros.is_null().arg_true()
    rows = rows.filter(text.gather(rows).str.contains(END_OF_DAY))
    midnights = _parsed(text.gather(rows).str.replace(END_OF_DAY, "${1}00${2}"), pattern)
    return micros.scatter(rows, midnights + DAY)

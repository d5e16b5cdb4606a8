"""Finds the patterns that read some dates, for a message or a first config to suggest."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from tallyflow.errors import TallyError
from tallyflow.kernels.text import Text
from tallyflow.values.polars_series import to_polars
from tallyflow.values.time_patterns import reads_all
from tallyflow.wording import setting

TWO_WAYS = r"^(0?[1-9]|1[0-2])[-/.](0?[1-9]|1[0-2])[-/.](?:[0-9]{2}|[0-9]{4})(?:$|[ T,])"
DAY_AND_MONTH = r"^[0-9][0-9]?[-/.][0-9][0-9]?[-/.](?:[0-9]{4}|[0-9]{2})(?:$|[ T,])"
DAY = re.compile(r"(\d{1,4}|[A-Za-z]{3,})([-/. ])(\d\d?|[A-Za-z]{3,})(,? |[-/.])(\d{1,4})")
CLOCK = re.compile(
    r"([ T,:]+)\d\d?:\d\d(:\d\d)?([.,]\d+)?( ?)([AaPp][Mm])?( ?)([+-]\d\d:?\d\d|Z|UTC|GMT)?"
)
ORDERS = ("dmy", "mdy", "ymd")

Choices = list[list[str]]  # each is a list of patterns that reads all the values


def pattern_choices(dates: Iterable[str]) -> Choices:
    """Return the ways to read all the dates: none, one, or two if day and month may swap."""
    by_shape = defaultdict[str, list[str]](list)
    for date in sorted(dates):
        by_shape[re.sub(r"[A-Za-z]+", "a", re.sub(r"\d\d?", "0", date))].append(date)
    by_order: dict[str, list[str]] = {order: [] for order in ORDERS}
    for alike in by_shape.values():
        fitting = {order: _fitting_pattern(alike, order) for order in ORDERS}
        if reads_all(alike, "iso"):
            fitting = dict.fromkeys(ORDERS, "iso")
        elif not re.match(DAY_AND_MONTH, alike[0]):  # a month's name or a long year leaves no doubt
            fitting = dict.fromkeys(ORDERS, next(filter(None, fitting.values()), ""))
        by_order = {
            order: [*patterns, fitting[order]]
            for order, patterns in by_order.items()
            if fitting[order]
        }
        if not by_order:
            return []
    if len(by_order) > 1:  # a short year seldom comes first
        by_order.pop("ymd", None)
    choices = (tuple(dict.fromkeys(patterns)) for patterns in by_order.values() if patterns)
    return list(map(list, dict.fromkeys(choices)))


def _fitting_pattern(alike: list[str], order: str) -> str:
    """Return the pattern with its parts in `order`, if that reads these dates of one shape."""
    if not (day := DAY.match(alike[0])):
        return ""
    first, second, third = map(_directive, order, day.group(1, 3, 5))
    pattern = first + day[2] + second + day[4] + third
    if clock := CLOCK.fullmatch(alike[0], day.end()):
        gap, seconds, fraction, space, half, zone_space, zone = clock.groups("")
        pattern += gap + ("%I:%M" if half else "%H:%M") + (":%S" if seconds else "")
        pattern += (fraction and f"{fraction[0]}%f") + space + ("%p" if half else "") + zone_space
        pattern += "%z" if zone.startswith(("+", "-")) else zone
    return pattern if reads_all(alike, pattern) else ""


def _directive(part: str, written: str) -> str:
    if part == "m" and written.isalpha():
        return "%b" if len(written) == 3 else "%B"
    return "%Y" if part == "y" and len(written) == 4 else f"%{part}"


def telling_dates(dates: pl.Series) -> list[str]:
    """Return one date of each shape, preferring a date whose day and month cannot be swapped."""
    is_iso = dates.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}")
    if is_iso.all():
        return dates.head(1).to_list()
    shapes = dates.str.replace_all("[0-9][0-9]?", "0").str.replace_all("[A-Za-z]+", "a")
    table = pl.DataFrame({"date": dates, "shape": shapes, "swaps": dates.str.contains(TWO_WAYS)})
    return table.sort("swaps", "date").unique("shape", keep="first")["date"].to_list()


def as_types(column: str, choices: Choices) -> str:
    """Spell each choice as a dataset's `types`."""

    def declared(patterns: list[str]) -> dict[str, object]:
        kind = "timestamp" if re.search("%[HI]", "".join(patterns)) else "date"
        return {kind: patterns if len(patterns) > 1 else patterns[0]}

    return " or ".join(setting("types", {column: declared(patterns)}) for patterns in choices)


def refuse_day_and_month(column: str, unread: Text, has_iso: bool) -> None:
    """Refuse dates that may have their day or their month first, and name the patterns that fit.

    `has_iso` says that some other cells of the column are in ISO 8601.
    """
    dates = to_polars(unread).str.strip_chars()
    if not len(dates := dates.filter(dates.str.contains(DAY_AND_MONTH))):
        return
    choices = [["iso", *patterns] if has_iso else patterns for patterns in pattern_choices(dates)]
    doubt = f"in column {column}, a date such as {dates[0]!r} may have its day or its month first"
    if choices:
        raise TallyError(f"{doubt}. Set the dataset's {as_types(column, choices)}.")
    if dates.str.contains(TWO_WAYS).any():
        raise TallyError(
            f"{doubt}, and neither order reads them all. Mend the dates, or give the pattern of "
            "the sound ones in `time.format` or `types`, and allow the others with `max_rejects`."
        )

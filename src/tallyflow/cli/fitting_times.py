"""Finds the `time.format` that some values need, and the `from_path` of a date in some paths."""

import re
from collections import defaultdict
from typing import NamedTuple

from tallyflow.values.no_value import NO_VALUE
from tallyflow.values.time_patterns import reads_all
from tallyflow.values.time_suggestions import Choices, pattern_choices

MAIL_DATE = "%a, %d %b %Y %H:%M:%S %z"
NAMES_A_TIME = r"(?i)time|date|day|(^|[\W_])(ts|at)$"
# Plain digits are a time only under such a name.
BY_DIGITS = {8: "%Y%m%d", 10: "unix", 13: "unix_ms", 16: "unix_us"}
DATES_IN_PATHS = {
    r"\d{4}-\d\d-\d\d": ["iso"],
    r"\d{8}": ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    r"\d\d-\d\d-\d{4}": ["%d-%m-%Y", "%m-%d-%Y"],
    r"\d\d\.\d\d\.\d{4}": ["%d.%m.%Y", "%m.%d.%Y"],
    r"\d\d_\d\d_\d{4}": ["%d_%m_%Y", "%m_%d_%Y"],
    r"\d{4}_\d\d_\d\d": ["%Y_%m_%d"],
    r"\d{4}/\d\d/\d\d": ["iso"],
}


class Dated(NamedTuple):
    """Describes a date that stands in the paths."""

    regex: str
    values: set[str]
    choices: Choices


def patterns_of(column: str, values: set[str]) -> Choices:
    """Return the ways to read the values as times: none, one, or two if day and month may swap."""
    dates = [value for value in values if value.lower() not in NO_VALUE]
    if not all(re.search(r"\d", date) for date in dates):
        return []
    by_pattern = defaultdict[str, list[str]](list)
    for date in sorted(dates):
        by_pattern[_evident_pattern(column, date)].append(date)
    others = by_pattern.pop("", [])
    if not all(reads_all(alike, pattern) for pattern, alike in by_pattern.items()):
        return []
    if not others:
        return [[*by_pattern]] if by_pattern else []
    return [[*patterns, *by_pattern] for patterns in pattern_choices(others)]


def _evident_pattern(column: str, date: str) -> str:
    """Return the pattern of plain digits or of a mail's date; nothing for any other value."""
    if date.isdecimal() and re.search(NAMES_A_TIME, column):
        return BY_DIGITS.get(len(date), "")
    return MAIL_DATE if re.match(r"[A-Z][a-z]{2}, ", date) else ""


def date_in_paths(paths: list[str], name: str) -> Dated | None:
    """Find a date that differs among the paths, in their file names or else in their folders."""
    for ending in ("[^/]*$", ""):
        for shape, patterns in DATES_IN_PATHS.items():
            regex = f"(?P<{name}>{shape}){ending}"
            values = {match[1] if (match := re.search(regex, path)) else "none" for path in paths}
            fitting = [[pattern] for pattern in patterns if reads_all(list(values), pattern)]
            if fitting and len(values) > 1:
                return Dated(regex, values, fitting)
    return None
